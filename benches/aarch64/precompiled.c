// Runs a WASI command that `wasmtime compile` has made, with wasmtime's C library: precompiled FILE ARGS...

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

// The library comes from wasmtime's Python package, which has no headers. Its objects are opaque.
void *wasm_engine_new(void);
void *wasi_config_new(void);
bool wasi_config_set_argv(void *config, size_t argc, char **argv);
void wasi_config_inherit_stdout(void *config);
void *wasmtime_store_new(void *engine, void *data, void *finalizer);
void *wasmtime_store_context(void *store);
void *wasmtime_context_set_wasi(void *context, void *config);
void *wasmtime_linker_new(void *engine);
void *wasmtime_linker_define_wasi(void *linker);
void *wasmtime_module_deserialize_file(void *engine, const char *path, void **module);
void *wasmtime_linker_module(void *linker, void *context, const char *name, size_t len, void *module);
void *wasmtime_linker_get_default(void *linker, void *context, const char *name, size_t len, void *func);
void *wasmtime_func_call(void *context, void *func, void *args, size_t, void *results, size_t, void **trap);
bool wasmtime_error_exit_status(void *error, int *status);
struct text {
    size_t len;
    char *bytes;
};
void wasmtime_error_message(void *error, struct text *message);

static void check(void *error) {
    if (!error) return;
    int status;
    if (wasmtime_error_exit_status(error, &status)) exit(status);
    struct text message;
    wasmtime_error_message(error, &message);
    fprintf(stderr, "error: %.*s\n", (int)message.len, message.bytes);
    exit(1);
}

int main(int argc, char **argv) {
    void *engine = wasm_engine_new(), *wasi = wasi_config_new(), *linker = wasmtime_linker_new(engine);
    void *context = wasmtime_store_context(wasmtime_store_new(engine, NULL, NULL)), *module, *trap = NULL;
    uint64_t start[2];
    wasi_config_set_argv(wasi, argc - 1, argv + 1);
    wasi_config_inherit_stdout(wasi);
    check(wasmtime_context_set_wasi(context, wasi));
    check(wasmtime_linker_define_wasi(linker));
    check(wasmtime_module_deserialize_file(engine, argv[1], &module));
    check(wasmtime_linker_module(linker, context, "", 0, module));
    check(wasmtime_linker_get_default(linker, context, "", 0, start));
    check(wasmtime_func_call(context, start, NULL, 0, NULL, 0, &trap));
    return trap != NULL;
}
