import assert from "node:assert/strict";
import { MIN_PAGE_SIZE, nextPageSize } from "../../../shared/kube/api/paging";

function sizesFor(...bytesEach) {
  let size = MIN_PAGE_SIZE;
  return bytesEach.map((bytes) => {
    size = nextPageSize(size, size * bytes);
    return size;
  });
}

describe("the pages of a list", () => {
  it("double while the objects are small, up to 5,000", () => {
    assert.deepEqual(sizesFor(700, 700, 700, 700, 0), [1000, 2000, 4000, 5000, 5000]);
  });

  it("stay near 8 MiB, and shrink at once when the objects grow", () => {
    assert.deepEqual(sizesFor(4096, 4096, 4096, 4096, 27_000), [1000, 2000, 2048, 2048, 500]);
  });
});
