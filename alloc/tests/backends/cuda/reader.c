#include "reader.h"

#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "alloc/backends/ucx/calls.h"
#include "gpu.h"
#include "support/child.h"
#include "support/endpoint.h"
#include "support/fixture.h"

enum {
    SECONDS_MAX = 60
};

struct invitation {
    uint64_t address;
    size_t length;
    int byte;
    unsigned char key[1024];
    unsigned char worker[16384];
};

bool reader_finds(rmh_heap_t *heap, const rmh_block_t *block, int byte)
{
    struct invitation invitation = {(uintptr_t)block->address, block->size, .byte = byte};
    ucp_worker_h worker = worker_open(rmh_heap_ucp_context(heap));
    ucp_address_t *address;
    size_t length;
    require(ucp_worker_get_address(worker, &address, &length) == UCS_OK);
    require(length <= sizeof invitation.worker &&
            block->region->rkey_length <= sizeof invitation.key);
    memcpy(invitation.worker, address, length);
    memcpy(invitation.key, block->region->rkey, block->region->rkey_length);
    ucp_worker_release_address(worker, address);

    int ends[2];
    pid_t child;
    char *arguments[] = {"test_gpu", READER_ARGUMENT, NULL};
    require(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) == 0);
    require(child_start("/proc/self/exe", arguments, ends[1], STDIN_FILENO, false, &child) == 0);
    require(write(ends[0], &invitation, sizeof invitation) == sizeof invitation);
    int status;
    while (waitpid(child, &status, WNOHANG) == 0) {
        if (!ucp_worker_progress(worker)) {
            usleep(100);
        }
    }
    close(ends[0]);
    ucp_worker_destroy(worker);
    return status == 0;
}

int reader_main(void)
{
    alarm(SECONDS_MAX);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    struct invitation invitation;
    require(read(STDIN_FILENO, &invitation, sizeof invitation) == sizeof invitation);
    gpu_use(0);
    rmh_heap_t *heap = ucx_heap_open(NULL);
    ucp_worker_h worker = worker_open(rmh_heap_ucp_context(heap));
    ucp_ep_h endpoint;
    ucp_rkey_h key;
    require(endpoint_connect(worker, invitation.worker, &endpoint) == UCS_OK);
    require(ucp_ep_rkey_unpack(endpoint, invitation.key, &key) == UCS_OK);
    require(ucx_cpu_pointer(key, invitation.address) == NULL);

    void *copy = gpu_alloc(invitation.length);
    const ucp_request_param_t plain = {0};
    ucs_status_ptr_t get =
        ucp_get_nbx(endpoint, copy, invitation.length, invitation.address, key, &plain);
    require(request_finish(get, worker, worker) == UCS_OK);
    bool found = gpu_holds_only(copy, invitation.byte, invitation.length);

    ucp_rkey_destroy(key);
    request_finish(ucp_ep_close_nbx(endpoint, &plain), worker, worker);
    ucp_worker_destroy(worker);
    gpu_free(copy);
    require(rmh_heap_destroy(heap, 0) == RMH_OK);
    return !found;
}
