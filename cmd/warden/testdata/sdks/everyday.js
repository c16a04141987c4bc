// Runs each call, and prints one line for it: "ok" and its result, or "FAILED" and the error.
export async function run(calls) {
  for (const call of calls) {
    const name = call.toString().replace(/\s+/g, " ").slice(0, 100);
    try {
      console.log("ok", name, JSON.stringify(await call()));
    } catch (error) {
      console.log("FAILED", name, JSON.stringify(error.message));
    }
  }
}

export const collect = Array.fromAsync;
