/* Puppet: a peer in a process of its own. It answers each order once, and ends with its socket. */
#ifndef FABRIC_TESTS_PUPPET_H
#define FABRIC_TESTS_PUPPET_H

#include "port.h"

enum verb {
    CONNECT,
    APPLY,
    WRITE,          /* the pattern of `seed` into `descriptor` */
    READ,           /* and compare with that pattern */
    WRITE_AND_FREE, /* with no flush between them */
    WRITE_AGAIN,    /* a word, with the address and key of the last transfer */
    DISCONNECT,
};

struct order {
    enum verb verb;
    struct setting setting;
    struct name owner;
    size_t registration;
    rmh_descriptor_t descriptor;
    size_t length; /* of the transfer or the news */
    uint64_t seed;
    unsigned char news[RMH_NEWS_BYTES];
};

struct answer {
    rmh_status_t status;
    struct name name;
    rmh_keyed_target_t target;
    unsigned char ack[RMH_ACK_BYTES];
    size_t ack_length;
};

void pattern_fill(uint64_t *words, size_t length, uint64_t seed);
bool pattern_holds(const uint64_t *words, size_t length, uint64_t seed);

/* Forks, so call it before libfabric or a heap is in use. Returns the socket. */
int puppet_start(void);

/* Whether it ended well. */
bool puppet_stop(int socket);

#endif
