// A small language: a one-pass compiler to bytecode, and a `switch` loop that runs it.
// The work is the number of times that the script's `main` is called.

#include <ctype.h>

#include "guest.h"

static const char *source =
    "fn gcd(a, b) { while (b) { let r = a % b; a = b; b = r; } return a; }"
    "fn fib(n) { if (n < 2) { return n; } return fib(n - 1) + fib(n - 2); }"
    "fn collatz(n) { let steps = 0;"
    "  while (1 < n) { if (n % 2) { n = 3 * n + 1; } else { n = n / 2; } steps = steps + 1; }"
    "  return steps; }"
    "fn sort(count) { let i = 1;"
    "  while (i < count) { let item = [i]; let j = i;"
    "    while ((0 < j) * (item < [j - 1])) { [j] = [j - 1]; j = j - 1; }"
    "    [j] = item; i = i + 1; }"
    "  return [count / 2]; }"
    "fn main(seed) { let i = 0;"
    "  while (i < 8) { seed = (seed * 75 + 74) % 65537; [i] = seed; i = i + 1; }"
    "  return sort(8) + fib(4 + seed % 4) + collatz(1 + seed % 25) + gcd(seed, 5040)"
    "    + ([0] == [1]); }";

typedef enum {
    PUSH, GET, SET, LOAD, STORE, JUMP, JUMP_IF_ZERO, CALL, ENTER, RETURN,
    EQUAL, LESS, ADD, SUBTRACT, MULTIPLY, DIVIDE, REMAINDER,
} Op;

typedef struct { Op op; int32_t operand; } Instruction;
typedef struct { const char *text; size_t length; } Token;
typedef struct { Token names[32]; int count; } Scope;

static Instruction code[512];
static int code_length;
static Token token;
static Scope functions, locals;
static struct { int entry, parameters; } signatures[32];

static Token advance(void) {
    Token before = token;
    while (isspace(*source)) source++;
    const char *start = source;
    if (isalnum(*source)) while (isalnum(*source)) source++;
    else if (*source) source += strncmp(source, "==", 2) ? 1 : 2;
    token = (Token){start, source - start};
    return before;
}

static int same(Token a, Token b) { return a.length == b.length && !memcmp(a.text, b.text, a.length); }
static int at(const char *text) { return same(token, (Token){text, strlen(text)}); }
static int accept(const char *text) { return at(text) && (advance(), 1); }
static void expect(const char *text) { if (!accept(text)) fail("syntax error"); }

static int declare(Scope *scope, Token name) {
    scope->names[scope->count] = name;
    return scope->count++;
}

static int find(const Scope *scope, Token name) {
    for (int i = scope->count; i--;)
        if (same(scope->names[i], name)) return i;
    fail("unknown name");
}

static int emit(Op op, int32_t operand) {
    code[code_length] = (Instruction){op, operand};
    return code_length++;
}

static void expression(int tightness);

static void operand(void) {
    if (accept("(")) expression(0), expect(")");
    else if (accept("[")) expression(0), expect("]"), emit(LOAD, 0);
    else if (isdigit(*token.text)) emit(PUSH, atoi(advance().text));
    else {
        Token name = advance();
        if (!accept("(")) return (void)emit(GET, find(&locals, name));
        while (!accept(")")) expression(0), accept(",");
        emit(CALL, find(&functions, name));
    }
}

static void expression(int tightness) {
    static const struct { const char *text; int tightness; Op op; } operators[] = {
        {"==", 1, EQUAL}, {"<", 1, LESS}, {"+", 2, ADD}, {"-", 2, SUBTRACT},
        {"*", 3, MULTIPLY}, {"/", 3, DIVIDE}, {"%", 3, REMAINDER},
    };
    operand();
    for (size_t i = 0; i < COUNT(operators);) {
        if (operators[i].tightness > tightness && accept(operators[i].text)) {
            expression(operators[i].tightness);
            emit(operators[i].op, 0);
            i = 0;
        } else i++;
    }
}

static void block(void);

static void statement(void) {
    int start = code_length;
    if (accept("while")) {
        operand();
        int leave = emit(JUMP_IF_ZERO, 0);
        block(), emit(JUMP, start);
        code[leave].operand = code_length;
    } else if (accept("if")) {
        operand();
        int skip = emit(JUMP_IF_ZERO, 0);
        block();
        if (accept("else")) {
            code[skip].operand = code_length + 1;
            skip = emit(JUMP, 0);
            block();
        }
        code[skip].operand = code_length;
    } else if (accept("return")) {
        expression(0), expect(";"), emit(RETURN, 0);
    } else if (accept("[")) {
        expression(0), expect("]"), expect("="), expression(0), expect(";"), emit(STORE, 0);
    } else {
        int slot = accept("let") ? declare(&locals, advance()) : find(&locals, advance());
        expect("="), expression(0), expect(";"), emit(SET, slot);
    }
}

static void block(void) {
    expect("{");
    while (!accept("}")) statement();
}

static void compile(void) {
    for (advance(); accept("fn");) {
        int function = declare(&functions, advance());
        locals.count = 0;
        for (expect("("); !accept(")"); accept(",")) declare(&locals, advance());
        signatures[function].parameters = locals.count;
        int entry = signatures[function].entry = emit(ENTER, 0);
        block();
        code[entry].operand = locals.count;
    }
}

static int64_t execute(int function, int64_t argument) {
    static int64_t stack[1024], heap[256];
    struct { const Instruction *next; int64_t *base; } frames[64], *frame = frames;
    int64_t *base = stack, *top = stack;
    const Instruction *next = code + signatures[function].entry;
    for (*top = argument;;) {
        Instruction instruction = *next++;
        switch (instruction.op) {
        case PUSH: *++top = instruction.operand; break;
        case GET: *++top = base[instruction.operand]; break;
        case SET: base[instruction.operand] = *top--; break;
        case LOAD: *top = heap[*top & 255]; break;
        case STORE: heap[top[-1] & 255] = top[0], top -= 2; break;
        case JUMP: next = code + instruction.operand; break;
        case JUMP_IF_ZERO: if (!*top--) next = code + instruction.operand; break;
        case CALL:
            if (frame == frames + COUNT(frames)) fail("recursion too deep");
            frame->next = next, frame++->base = base;
            base = top + 1 - signatures[instruction.operand].parameters;
            next = code + signatures[instruction.operand].entry;
            break;
        case ENTER: top = base + instruction.operand - 1; break;
        case RETURN:
            if (frame == frames) return *top;
            *base = *top, top = base;
            next = (--frame)->next, base = frame->base;
            break;
        case EQUAL: top--, *top = top[0] == top[1]; break;
        case LESS: top--, *top = top[0] < top[1]; break;
        case ADD: top--, *top += top[1]; break;
        case SUBTRACT: top--, *top -= top[1]; break;
        case MULTIPLY: top--, *top *= top[1]; break;
        case DIVIDE: top--, *top /= top[1]; break;
        case REMAINDER: top--, *top %= top[1]; break;
        }
    }
}

static void run(uint32_t work) {
    compile();
    int entry = find(&functions, (Token){"main", 4});
    while (work--) checksum_add(execute(entry, random_below(65536)));
}
