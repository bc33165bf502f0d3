import { join } from "node:path";
import { LuaFactory, LuaLibraries } from "wasmoon";
import { isObject, type Json, parseJson } from "../../../util/interpreter/json";
import { OUT_OF_MEMORY, SCRIPT_MEMORY, type ScriptJob, type ScriptResult } from "./protocol";

/**
 * Runs a script among the names listed here and no others, and answers with one letter and a text:
 * R and the result as JSON, S and a syntax error, or E and a runtime error.
 */
const HARNESS = String.raw`
local source, purpose, event = ...
local function copy(library)
  local result = {}
  for name, value in pairs(library) do result[name] = value end
  return result
end
local names = {
  event = event, assert = assert, error = error, getmetatable = getmetatable, ipairs = ipairs, next = next,
  pairs = pairs, pcall = pcall, rawequal = rawequal, rawget = rawget, rawset = rawset, select = select,
  setmetatable = setmetatable, tonumber = tonumber, tostring = tostring, type = type, xpcall = xpcall,
  string = copy(string), table = copy(table), math = copy(math), unpack = table.unpack, print = function() end,
}
names._G = names
names.table.getn = function(list) return #list end
names.math.pow = function(a, b) return a ^ b end

local function quote(text)
  return '"' .. text:gsub('[%c"\\]', function(c) return string.format("\\u%04x", c:byte()) end) .. '"'
end
local function encode(value, depth)
  local kind = type(value)
  if kind == "string" then return quote(value) end
  if kind == "boolean" or math.type(value) == "integer" then return tostring(value) end
  if kind == "number" and value == value and math.abs(value) ~= math.huge then
    local short = string.format("%.15g", value)
    return tonumber(short) == value and short or string.format("%.17g", value)
  end
  if kind ~= "table" then return "null" end
  if depth > 128 then error("the result is nested too deep") end
  local parts, meta = {}, getmetatable(value)
  if #value > 0 or (type(meta) == "table" and meta.__is_array and next(value) == nil) then
    for index = 1, #value do parts[index] = encode(value[index], depth + 1) end
    return "[" .. table.concat(parts, ",") .. "]"
  end
  for key, item in pairs(value) do parts[#parts + 1] = quote(tostring(key)) .. ":" .. encode(item, depth + 1) end
  table.sort(parts)
  return "{" .. table.concat(parts, ",") .. "}"
end

local script, problem = load(source, "=script", "t", names)
if not script then return "S" .. problem end
if purpose == "check" then return "R" end
local ok, result = pcall(function()
  local value = script()
  return purpose == "test" and tostring(value == true) or encode(value, 1)
end)
return ok and "R" .. result or "E" .. (type(result) == "string" and result or "")
`;

const LIBRARIES = [LuaLibraries.Base, LuaLibraries.Table, LuaLibraries.String, LuaLibraries.Math];

export async function loadLuaRunner(): Promise<(job: ScriptJob) => Promise<ScriptResult>> {
  const factory = new LuaFactory(join(__dirname, "lua.wasm"));
  const run = async ({ script, purpose, payload }: ScriptJob): Promise<ScriptResult> => {
    const event = luaLiteral(parseJson(payload));
    const lua = await factory.createEngine({
      openStandardLibs: false,
      injectObjects: false,
      enableProxy: false,
      traceAllocations: true,
    });
    try {
      for (const library of LIBRARIES) lua.global.loadLibrary(library);
      lua.global.setMemoryMax(SCRIPT_MEMORY);
      const call = `local A = {__is_array = true}; return (function(...) ${HARNESS} end)(${luaLiteral(script.source)}, "${purpose}", ${event})`;
      return resultOf(String(lua.doStringSync(call)), script.source);
    } finally {
      lua.global.close();
    }
  };
  await run({ script: { language: "lua", source: "return event" }, purpose: "transform", payload: "{}" });
  return run;
}

function resultOf(answer: string, source: string): ScriptResult {
  const text = answer.slice(1);
  if (answer.startsWith("R")) return { output: text };
  if (answer.startsWith("S")) return { fault: text.replace(/^script:/, "line ") };
  if (text === "not enough memory") return { fault: OUT_OF_MEMORY, isFatal: true };
  // A script can raise any text, so the number is reported only if the script has such a line.
  const line = Number(/^script:(\d+):/.exec(text)?.[1]);
  return {
    fault: `Lua raised an error${line <= source.split("\n").length ? ` on line ${line}` : ""}`,
    detail: text,
  };
}

/** Values cross as source text, so that no JavaScript object is ever within a script's reach. */
function luaLiteral(value: Json): string {
  if (value === null) return "nil";
  if (typeof value === "string")
    return `"${value.replace(/["\\\0\n\r]/g, (c) => `\\${String(c.charCodeAt(0)).padStart(3, "0")}`)}"`;
  if (Array.isArray(value))
    return `setmetatable({${value.filter((item) => item !== null).map(luaLiteral)}}, A)`;
  if (!isObject(value)) return String(value);
  return `{${Object.entries(value).map(([key, item]) => `[${luaLiteral(key)}]=${luaLiteral(item)}`)}}`;
}
