/* Read before each modelled source, to send the calls that the model must see to hooks.c. */
#ifndef BENCH_CORES_REDIRECT_H
#define BENCH_CORES_REDIRECT_H

void modelled_pause(void);

#undef _FORTIFY_SOURCE
/* NOLINTNEXTLINE(bugprone-reserved-identifier) */
#define __builtin_ia32_pause modelled_pause
#define memcpy modelled_memcpy
#define memmove modelled_memmove
#define memset modelled_memset
#define mmap modelled_mmap
#define pthread_mutex_lock modelled_lock
#define pthread_mutex_unlock modelled_unlock

#endif
