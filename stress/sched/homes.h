/*
 * Homes: a case chooses the shard of each thread and hole, and can stall editors for a whole run.
 * Shards are counted from 0 among the ordinary ones, and are added on demand.
 */
#ifndef SCHED_HOMES_H
#define SCHED_HOMES_H

#include "case.h"

/* Makes a shard the calling thread's home. */
void move_home(size_t shard);

/* Each is a `prepare`. attach() leaves a thread in shard 0. */
void attach_to_shard_1(void);
void attach_to_shard_2(void);

/* For a `setup`: the main thread enters a shard, and stays in it until the actors have ended. */
void stall_editor(size_t shard);
void stall_headroom_editor(void);

void resume_editors(void);

/* How many nodes have ever been handed to a shard. */
size_t nodes_ever_used(void);

#endif
