// Judges an agent's frames by the JSON Schema that the ACP SDK ships.
import { createRequire } from "node:module";
import { Ajv2020 } from "ajv/dist/2020.js";

const schema = createRequire(import.meta.url)("@agentclientprotocol/sdk/schema/v1/schema.json");
const ajv = new Ajv2020({ strict: false, validateFormats: false }).addSchema({ $id: "acp", $defs: schema.$defs });

/** The schema's own union of frames lets anything pass as an extension, so each is judged by its method's type. */
function typeOf(method, side, isResponse) {
  return Object.keys(schema.$defs).find((name) => {
    const { "x-method": own, "x-side": handler } = schema.$defs[name];
    return own === method && [side, "protocol"].includes(handler) && name.endsWith("Response") === isResponse;
  });
}

function faultsAs(type, value) {
  if (type === undefined) return ["no such method"];
  const validate = ajv.getSchema(`acp#/$defs/${type}`);
  return validate(value) ? [] : [`${type}: ${ajv.errorsText(validate.errors?.slice(-3))}: ${JSON.stringify(value)}`];
}

/** `asked` is the method that a response answers. */
export function faultsIn(frame, asked?) {
  if (frame.jsonrpc !== "2.0") return ["not JSON-RPC 2.0"];
  if (frame.method) return faultsAs(typeOf(frame.method, "client", false), frame.params);
  if (frame.error) return faultsAs("Error", frame.error);
  return faultsAs(asked?.startsWith("_") ? "ExtResponse" : typeOf(asked, "agent", true), frame.result);
}
