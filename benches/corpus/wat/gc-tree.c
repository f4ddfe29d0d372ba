// The native twin of gc-tree.wat. It frees nothing.

#include "../c/guest.h"

typedef struct Node { uint32_t key, count; const struct Node *left, *right; } Node;

static const Node *insert(const Node *node, uint32_t key) {
    Node *copy = malloc(sizeof *copy);
    *copy = node ? *node : (Node){.key = key};
    copy->count++;
    if (key < copy->key) copy->left = insert(copy->left, key);
    if (key > copy->key) copy->right = insert(copy->right, key);
    return copy;
}

static void run(uint32_t work) {
    const Node *versions[256] = {0}, *root = NULL;
    for (; work; work--) {
        versions[work % 256] = root = insert(root, random_below(20000));
        const Node *node = versions[random_below(256)];
        uint32_t key = random_below(20000), sum = 0;
        for (; node; node = key < node->key ? node->left : node->right) sum += node->count;
        checksum_add(sum);
    }
}
