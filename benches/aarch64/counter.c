// A plugin for qemu-user that prints how many instructions a program has executed, on standard error.
// The count is exact only for a program that runs one thread at a time.

#include <inttypes.h>
#include <stddef.h>
#include <stdio.h>

// Version 1 of qemu's interface for plugins, for which Debian ships no header.
struct block;
size_t qemu_plugin_tb_n_insns(const struct block *);
void qemu_plugin_register_vcpu_tb_exec_inline(struct block *, int operation, void *, uint64_t);
void qemu_plugin_register_vcpu_tb_trans_cb(uint64_t, void (*)(uint64_t, struct block *));
void qemu_plugin_register_atexit_cb(uint64_t, void (*)(uint64_t, void *), void *);
enum { ADD_U64 };

int qemu_plugin_version = 1;
static uint64_t executed;

static void translated(uint64_t plugin, struct block *block) {
    qemu_plugin_register_vcpu_tb_exec_inline(block, ADD_U64, &executed, qemu_plugin_tb_n_insns(block));
}

static void ended(uint64_t plugin, void *unused) {
    fprintf(stderr, "instructions %" PRIu64 "\n", executed);
}

int qemu_plugin_install(uint64_t plugin, const void *info, int argc, char **argv) {
    qemu_plugin_register_vcpu_tb_trans_cb(plugin, translated);
    qemu_plugin_register_atexit_cb(plugin, ended, NULL);
    return 0;
}
