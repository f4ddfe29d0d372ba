// Wasm 2.0 cannot unwind. Lua jumps only on an error, so here an error ends the program.
#pragma once

typedef int jmp_buf;
#define setjmp(buffer) 0
#define longjmp(buffer, value) __builtin_trap()
