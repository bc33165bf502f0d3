const QUANTITY = /^([+-]?)(\d*)(?:\.(\d*))?(?:([KMGTPE])i|([numkMGTPE])|[eE]([+-]?\d{1,2}))?$/;
const MAX_QUANTITY_LENGTH = 64;
const POWERS_OF_TEN: Readonly<Record<string, number>> = {
  n: -9,
  u: -6,
  m: -3,
  k: 3,
  M: 6,
  G: 9,
  T: 12,
  P: 15,
  E: 18,
};

/** A resource quantity in thousandths, rounded up as the API server rounds a pod's. */
export function parseQuantity(quantity: unknown): bigint | undefined {
  if (typeof quantity !== "string" && typeof quantity !== "number") return undefined;
  const text = String(quantity).trim();
  if (text.length > MAX_QUANTITY_LENGTH) return undefined;
  const [, sign, whole = "", fraction = "", binary, decimal = "", exponent] = QUANTITY.exec(text) ?? [];
  if (whole + fraction === "") return undefined;

  const digits = BigInt(whole + fraction) * 1024n ** BigInt(binary ? "KMGTPE".indexOf(binary) + 1 : 0);
  const power = 3 - fraction.length + Number(exponent ?? POWERS_OF_TEN[decimal] ?? 0);
  const scale = 10n ** BigInt(Math.abs(power));
  const thousandths = power >= 0 ? digits * scale : (digits + scale - 1n) / scale;
  return sign === "-" ? -thousandths : thousandths;
}
