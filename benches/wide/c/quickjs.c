// A JavaScript program on QuickJS that keeps a task board: classes, maps, JSON, regular
// expressions and templates. The work is the number of requests.

#include "guest.h"
#include "quickjs.h"

static const char script[] =
    "(requests) => {\n"
    "  let seed = 1, digest = 0;\n"
    "  const random = (limit) => (seed = (seed * 48271) % 2147483647) % limit;\n"
    "  const words = ['paint', 'order', 'review', 'ship', 'repair', 'draft', 'count'];\n"
    "  const word = () => words[random(words.length)];\n"
    "  class Board {\n"
    "    #tasks = new Map();\n"
    "    put({ id, title, hours }) {\n"
    "      const [, verb, tag] = /^(\\w+) .*#(\\w+)$/.exec(title);\n"
    "      this.#tasks.set(id, { id, verb, tag, hours: hours + (this.#tasks.get(id)?.hours ?? 0) });\n"
    "    }\n"
    "    *open() { for (const task of this.#tasks.values()) if (task.hours % 3) yield task; }\n"
    "    render() {\n"
    "      return [...this.open()].sort((a, b) => b.hours - a.hours || a.id - b.id)\n"
    "        .map((task) => `<li class=\"${task.tag}\">${task.verb.toUpperCase()} ${task.hours}</li>`)\n"
    "        .join('');\n"
    "    }\n"
    "  }\n"
    "  const board = new Board();\n"
    "  for (let request = 1; request <= requests; request++) {\n"
    "    const body = { id: random(30), title: `${word()} the ${word()} #${word()}`, hours: random(9) };\n"
    "    board.put(JSON.parse(JSON.stringify(body)));\n"
    "    if (request % 16 && request < requests) continue;\n"
    "    const page = board.render();\n"
    "    for (let i = 0; i < page.length; i += 2) digest = (Math.imul(digest, 31) + page.charCodeAt(i)) | 0;\n"
    "  }\n"
    "  return digest;\n"
    "}";

static void run(uint32_t work) {
    JSContext *context = JS_NewContext(JS_NewRuntime());
    JSValue program = JS_Eval(context, script, sizeof script - 1, "board.js", JS_EVAL_TYPE_GLOBAL);
    JSValue requests = JS_NewUint32(context, work);
    JSValue result = JS_IsException(program) ? program : JS_Call(context, program, JS_UNDEFINED, 1, &requests);
    int32_t digest;
    if (JS_IsException(result) || JS_ToInt32(context, &digest, result))
        fail(JS_ToCString(context, JS_GetException(context)));
    checksum_add((uint32_t)digest);
}
