/* The tests' own way to a GPU, through the CUDA driver or its stand-in. A failure ends the test. */
#ifndef RMH_TEST_GPU_H
#define RMH_TEST_GPU_H

#include "stand_in/stand_in.h"

enum {
    NO_DEVICE = -1,
    SKIPPED = 77, /* the exit status without one */
};

/* Returns the number of devices, which is 0 without a driver. */
int gpu_open(void);

/* NULL on real hardware. */
struct stand_in *gpu_stand_in(void);

/* Makes the device current on this thread, in place of the one that was. */
void gpu_use(int device);

/* These two may return NO_DEVICE. */
int gpu_current(void);
int gpu_holding(const void *address);

bool gpu_is_in_use(int device);
bool gpu_has_pinned(const void *address);

/* These need a current device. */
void *gpu_alloc(size_t length);
void gpu_free(void *address);
void gpu_copy(void *to, const void *from, size_t length);
void gpu_fill(void *address, int byte, size_t length);
bool gpu_holds_only(const void *address, int byte, size_t length);

/* A graph capture in global mode. Its end returns whether no call has spoiled it. */
void *gpu_begin_capture(void);
bool gpu_end_capture(void *capture);

/* Whether this thread is in the default mode, in which it then stays. */
bool gpu_capture_mode_is_global(void);

#endif
