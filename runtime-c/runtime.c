// The runtime's one translation unit. README.md has the vocabulary and the protocols.

#define _GNU_SOURCE

#include "bide.h"

#include "aligned.c"
#include "arenas.c"
#include "backlog.c"
#include "batch.c"
#include "blocking.c"
#include "cancel.c"
#include "chunks.c"
#include "cores.c"
#include "descriptors.c"
#include "files.c"
#include "frame.c"
#include "group.c"
#include "guests.c"
#include "leaks.c"
#include "main.c"
#include "memory.c"
#include "mounts.c"
#include "output.c"
#include "pages.c"
#include "pool.c"
#include "queue.c"
#include "reactor.c"
#include "reclaim.c"
#include "ring.c"
#include "scheduler.c"
#include "shutdown.c"
#include "signals.c"
#include "slab.c"
#include "sockets.c"
#include "solo.c"
#include "stack.c"
#include "steal.c"
#include "suspend.c"
#include "system.c"
#include "text.c"
#include "timer.c"
#include "unwinder.c"
#include "wake.c"
#include "watcher.c"

// These read what the others keep to themselves.
#include "trace.c"
#include "dump.c"

#ifdef BIDE_TESTING
#include "faults.c"
#include "interleaving.c"
#include "testing.c"
#endif

#ifdef BIDE_LIBRARY
#include "host.c"
#include "mailbox.c"
#endif
