// Linked into each program, this sends every `new` to mimalloc.
#include <mimalloc-new-delete.h>
