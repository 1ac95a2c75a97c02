// The entry point of the simulator's bundle.
export { runSimulator } from "./command.ts";
export { runDemo } from "./demo/demo.ts";
