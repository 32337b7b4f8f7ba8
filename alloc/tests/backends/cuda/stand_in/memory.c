/*
 * Memory. An allocation is a range that faults, and a memfd with its bytes, which another process
 * can open through /proc. Managed memory is that file, mapped at the range.
 */
#include "stand_in.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#define GRANULE ((size_t)2 << 20)
#define SEEN_FROM_DEVICE ((uint64_t)1 << 62) /* marks a device pointer to pinned memory */

/*
 * UCX's caches work only if it can hook the functions that allocate and free. It moves their first
 * instructions, and 1.14 knows only those of a function with a large frame.
 */
#define HOOKED volatile char frame[256] __attribute__((unused)) = ""

enum kind {
    VACANT,
    PLAIN,
    MANAGED,
    FABRIC,
    IMPORTED,
    PINNED,
};

/* It is also the handle for other processes, which has 64 bytes. */
struct allocation {
    enum kind kind;
    int device;
    int process;
    int file;
    uint64_t address;
    size_t length;
    char *bytes;
    uint64_t id;
};

struct stand_in stand_in = {.capacity = (size_t)1 << 30};

static struct allocation table[1024];
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

#define TABLE_END (table + sizeof table / sizeof *table)

/* Addresses are never used twice, and lie in one range, as they do with the driver. */
static uint64_t reserve(size_t length)
{
    static uint64_t next;
    pthread_mutex_lock(&lock);
    if (!next) {
        next = (uint64_t)syscall(SYS_mmap, NULL, (size_t)64 << 30, PROT_NONE,
                                 MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0L);
    }
    uint64_t address = (next / GRANULE + 1) * GRANULE;
    next = address + length + GRANULE;
    pthread_mutex_unlock(&lock);
    return address;
}

/* Around UCX's hooks, which may call the driver. */
static char *map_file(uint64_t at, size_t length, int file)
{
    return (char *)syscall(SYS_mmap, at, length, PROT_READ | PROT_WRITE,
                           MAP_SHARED | (at ? MAP_FIXED : 0), file, 0L);
}

static size_t *account_of(const struct allocation *allocation)
{
    static size_t nobodys;
    return allocation->kind == PINNED     ? &stand_in.pinned
           : allocation->kind == IMPORTED ? &nobodys
                                          : &stand_in.used[allocation->device];
}

/* NULL if the device has no room. */
static struct allocation *add(struct allocation wanted)
{
    static uint64_t ids;
    pthread_mutex_lock(&lock);
    struct allocation *slot = table;
    while (slot < TABLE_END && slot->kind != VACANT) {
        slot++;
    }
    size_t *account = account_of(&wanted);
    if (slot == TABLE_END ||
        (wanted.kind != PINNED && *account + wanted.length > stand_in.capacity)) {
        slot = NULL;
    } else {
        *account += wanted.length;
        *slot = wanted;
        slot->id = ++ids;
    }
    pthread_mutex_unlock(&lock);
    return slot;
}

/* A copy of the allocation that contains the address, which is VACANT if there is none. */
static struct allocation find(uint64_t address, bool remove)
{
    struct allocation found = {0};
    pthread_mutex_lock(&lock);
    for (struct allocation *each = table; each < TABLE_END && !found.kind; each++) {
        if (each->kind && each->address && address - each->address < each->length) {
            found = *each;
            if (remove) {
                *account_of(each) -= each->length;
                each->kind = VACANT;
            }
        }
    }
    pthread_mutex_unlock(&lock);
    return found;
}

/* Why an allocation or a pin fails, or SUCCESS. */
static int refusal(int device)
{
    return device < 0         ? INVALID_CONTEXT
           : stand_in.failure ? stand_in.failure
                              : stand_in_unsafe_call();
}

static int create(enum kind kind, int device, size_t length, struct allocation **made)
{
    int result = refusal(device);
    if (result != SUCCESS) {
        return result;
    }
    int file = memfd_create("stand-in", MFD_CLOEXEC);
    if (ftruncate(file, (off_t)length) != 0 ||
        !(*made = add((struct allocation){kind, device, getpid(), file, .length = length}))) {
        close(file);
        return OUT_OF_MEMORY;
    }
    (*made)->bytes = map_file(0, length, file);
    return SUCCESS;
}

static int destroy(uint64_t address)
{
    struct allocation gone = find(address, true);
    if (gone.bytes) {
        syscall(SYS_munmap, gone.bytes, gone.length);
        close(gone.file);
    }
    return gone.kind ? SUCCESS : INVALID_VALUE;
}

static void place(struct allocation *allocation, uint64_t address)
{
    pthread_mutex_lock(&lock);
    allocation->address = address;
    pthread_mutex_unlock(&lock);
}

int cuMemAlloc_v2(uint64_t *address, size_t length)
{
    HOOKED;
    struct allocation *made;
    int result = create(PLAIN, stand_in_device(), length, &made);
    if (result == SUCCESS) {
        place(made, *address = reserve(length) + stand_in.offset);
    }
    return result;
}

int cuMemAllocManaged(uint64_t *address, size_t length)
{
    HOOKED;
    struct allocation *made;
    int result = create(MANAGED, stand_in_device(), length, &made);
    if (result == SUCCESS) {
        place(made, *address = (uintptr_t)map_file(reserve(length), length, made->file));
    }
    return result;
}

int cuMemFree_v2(uint64_t address)
{
    HOOKED;
    int result = stand_in_device() < 0 ? INVALID_CONTEXT : stand_in_unsafe_call();
    return result == SUCCESS ? destroy(address) : result;
}

int cuDeviceTotalMem_v2(size_t *bytes)
{
    *bytes = stand_in.capacity;
    return SUCCESS;
}

int cuMemHostRegister_v2(void *address, size_t length)
{
    int result = refusal(stand_in_device());
    if (result != SUCCESS) {
        return result;
    }
    uint64_t first = (uintptr_t)address;
    if (find(first, false).kind || find(first + length - 1, false).kind) {
        return ALREADY_REGISTERED;
    }
    struct allocation pin = {PINNED, stand_in_device(), .address = first, .length = length};
    return add(pin) ? SUCCESS : OUT_OF_MEMORY;
}

/* It differs from the host's address, as it may on hardware. */
int cuMemHostGetDevicePointer_v2(uint64_t *on_device, void *address)
{
    if (stand_in_device() < 0 || stand_in.map_failure) {
        return stand_in_device() < 0 ? INVALID_CONTEXT : stand_in.map_failure;
    }
    *on_device = (uintptr_t)address | SEEN_FROM_DEVICE;
    return find((uintptr_t)address, false).kind == PINNED ? SUCCESS : INVALID_VALUE;
}

int cuMemHostUnregister(void *address)
{
    int result = stand_in.unpin_failure ? stand_in.unpin_failure : stand_in_unsafe_call();
    if (result != SUCCESS) {
        return result;
    }
    return destroy((uintptr_t)address) == SUCCESS ? SUCCESS : NOT_REGISTERED;
}

static void *bytes_at(uint64_t address)
{
    address &= ~SEEN_FROM_DEVICE;
    struct allocation found = find(address, false);
    return found.bytes ? found.bytes + (address - found.address) : (void *)address;
}

int stand_in_copy(uint64_t to, uint64_t from, size_t length)
{
    if (stand_in_device() < 0) {
        return INVALID_CONTEXT;
    }
    memmove(bytes_at(to), bytes_at(from), length);
    return SUCCESS;
}

/* Questions about an address. */

int cuMemGetAddressRange_v2(uint64_t *base, size_t *length, uint64_t address)
{
    struct allocation found = find(address, false);
    if (stand_in_device() < 0 || !found.bytes) {
        return found.bytes ? INVALID_CONTEXT : NOT_FOUND;
    }
    if (base) {
        *base = found.address;
    }
    if (length) {
        *length = found.length;
    }
    return SUCCESS;
}

/* CUpointer_attribute */
enum {
    CONTEXT = 1,
    MEMORY_TYPE = 2,
    BUFFER_ID = 7,
    IS_MANAGED = 8,
    DEVICE_ORDINAL = 9,
    IS_LEGACY_IPC_CAPABLE = 10,
    RANGE_START = 11,
    RANGE_SIZE = 12,
    ALLOWED_HANDLE_TYPES = 14,
    MEMPOOL_HANDLE = 17,
};

static int describe(const struct allocation *found, int attribute, void *value)
{
    switch (attribute) {
    case CONTEXT:
        *(void **)value =
            found->kind && found->kind != FABRIC ? stand_in_context(found->device) : NULL;
        return SUCCESS;
    case MEMORY_TYPE:
        *(int *)value = found->bytes ? 2 : found->kind == PINNED;
        return SUCCESS;
    case BUFFER_ID:
        *(uint64_t *)value = found->id;
        return SUCCESS;
    case IS_MANAGED:
        *(int *)value = found->kind == MANAGED;
        return SUCCESS;
    case DEVICE_ORDINAL:
        *(int *)value = found->device;
        return SUCCESS;
    case IS_LEGACY_IPC_CAPABLE:
        *(int *)value = found->kind == PLAIN;
        return SUCCESS;
    case RANGE_START:
        *(uint64_t *)value = found->address;
        return SUCCESS;
    case RANGE_SIZE:
        *(size_t *)value = found->length;
        return SUCCESS;
    case ALLOWED_HANDLE_TYPES:
        *(uint64_t *)value = found->kind == FABRIC ? 8 : 0;
        return SUCCESS;
    case MEMPOOL_HANDLE:
        *(void **)value = NULL;
        return SUCCESS;
    default:
        return NOT_SUPPORTED;
    }
}

int cuPointerGetAttribute(void *value, int attribute, uint64_t address)
{
    struct allocation found = find(address, false);
    return found.kind ? describe(&found, attribute, value) : INVALID_VALUE;
}

/* Unlike the last, this answers for any address. */
int cuPointerGetAttributes(unsigned count, const int *attributes, void **values, uint64_t address)
{
    struct allocation found = find(address, false);
    int result = SUCCESS;
    for (unsigned i = 0; i < count && result == SUCCESS; i++) {
        result = describe(&found, attributes[i], values[i]);
    }
    return result;
}

ANSWER(cuPointerSetAttribute, SUCCESS)
ANSWER(cuMemRangeGetAttribute, NOT_SUPPORTED)

/* A descriptor of the allocation's memfd stands for a dma-buf. */
int cuMemGetHandleForAddressRange(int *descriptor, uint64_t address, size_t length, int type)
{
    if (stand_in_device() < 0 || !stand_in.dmabuf) {
        return stand_in_device() < 0 ? INVALID_CONTEXT : NOT_SUPPORTED;
    }
    struct allocation found = find(address, false);
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    if (type != 1 || (found.kind != PLAIN && found.kind != FABRIC) || address % page != 0 ||
        length % page != 0 || address + length >= found.address + found.length + page) {
        return INVALID_VALUE;
    }
    *descriptor = fcntl(found.file, F_DUPFD_CLOEXEC, 0);
    return *descriptor < 0 ? OUT_OF_MEMORY : SUCCESS;
}

/* Other processes. */

int cuIpcGetMemHandle(void *handle, uint64_t address)
{
    struct allocation found = find(address, false);
    memcpy(handle, &found, sizeof found);
    return stand_in_device() < 0 ? INVALID_CONTEXT : found.kind == PLAIN ? SUCCESS : INVALID_VALUE;
}

struct handle {
    char bytes[64];
};

int cuIpcOpenMemHandle_v2(uint64_t *address, struct handle handle)
{
    struct allocation theirs;
    memcpy(&theirs, &handle, sizeof theirs);
    if (stand_in_device() < 0 || theirs.process == getpid()) {
        return INVALID_CONTEXT;
    }
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/fd/%d", theirs.process, theirs.file);
    theirs.file = open(path, O_RDWR | O_CLOEXEC);
    if (theirs.file < 0) {
        return INVALID_VALUE;
    }
    theirs.kind = IMPORTED;
    theirs.bytes = map_file(0, theirs.length, theirs.file);
    theirs.address = *address = reserve(theirs.length);
    return add(theirs) ? SUCCESS : OUT_OF_MEMORY;
}

int cuIpcCloseMemHandle(uint64_t address)
{
    return destroy(address);
}

/* Fabric memory, whose handle is the address of its entry. Unmapping it frees it. */

struct properties {
    int type;
    int handle_types;
    int location_type;
    int device;
};

int cuMemGetAllocationGranularity(size_t *granularity)
{
    *granularity = GRANULE;
    return SUCCESS;
}

int cuMemCreate(struct allocation **handle, size_t length, const struct properties *properties)
{
    return stand_in.fabric ? create(FABRIC, properties->device, length, handle) : NOT_SUPPORTED;
}

int cuMemAddressReserve(uint64_t *address, size_t length)
{
    *address = reserve(length);
    return SUCCESS;
}

int cuMemMap(uint64_t address, size_t length, size_t offset, struct allocation *handle)
{
    HOOKED;
    (void)length, (void)offset;
    place(handle, address);
    return SUCCESS;
}

int cuMemUnmap(uint64_t address)
{
    HOOKED;
    return destroy(address);
}

int cuMemRetainAllocationHandle(struct allocation **handle, uint64_t address)
{
    static _Thread_local struct allocation found;
    found = find(address, false);
    *handle = &found;
    return found.kind == FABRIC ? SUCCESS : INVALID_VALUE;
}

int cuMemGetAllocationPropertiesFromHandle(struct properties *properties,
                                           const struct allocation *handle)
{
    *properties = (struct properties){1, 8, 1, handle->device};
    return SUCCESS;
}

ANSWER(cuMemRelease, SUCCESS)
ANSWER(cuMemSetAccess, SUCCESS)
ANSWER(cuMemAddressFree, SUCCESS)
ANSWER(cuMemExportToShareableHandle, SUCCESS)
ANSWER(cuMemImportFromShareableHandle, NOT_SUPPORTED)
ANSWER(cuMemPoolDestroy, NOT_SUPPORTED)
ANSWER(cuMemPoolExportPointer, NOT_SUPPORTED)
ANSWER(cuMemPoolExportToShareableHandle, NOT_SUPPORTED)
ANSWER(cuMemPoolImportFromShareableHandle, NOT_SUPPORTED)
ANSWER(cuMemPoolImportPointer, NOT_SUPPORTED)
ANSWER(cuMemPoolSetAccess, NOT_SUPPORTED)
