import type { Tags } from "yaml";

const JSON_TYPE = /:(map|seq|str|null|bool|int|float|merge)$/;
const STARTS_AS_NUMBER = "^(?=[-+]?\\.?\\d|[-+]?\\.[a-zA-Z]{3})";

/** Kubernetes converts YAML to JSON, so a date, or a time such as `12:30`, stays a string. */
function jsonTags(tags: Tags): Tags {
  return tags.flatMap((tag) => {
    if (typeof tag !== "object" || !JSON_TYPE.test(tag.tag) || tag.format === "TIME") return [];
    if (tag.collection || !tag.test || !tag.tag.endsWith(":float")) return tag;
    // The library would read `e1` and `.` as numbers.
    return { ...tag, test: new RegExp(STARTS_AS_NUMBER + tag.test.source) };
  });
}

/** Helm and Kubernetes read YAML 1.1, in which `yes` and `on` are true. */
export const READ_OPTIONS = { version: "1.1", customTags: jsonTags, logLevel: "error" } as const;
