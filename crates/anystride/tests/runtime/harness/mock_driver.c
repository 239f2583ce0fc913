// A stand-in for libcuda that describes an H100, computes nothing, and aborts when one of the driver's rules is broken.
//
// Each stream has a vector clock, so a missing wait between two streams is caught on every run. Copies, frees and map
// kernels are checked that way; their first four parameters are a, b, the addend and the output.
//
// MOCK_VERSION, MOCK_CAPABILITY, MOCK_GPUS, MOCK_FREE_MB, MOCK_RESETS and MOCK_INIT (cuInit's status) change what it
// reports. With MOCK_REUSE_HANDLES a new stream gets a destroyed one's handle.
// `mock_account` tells tests what it has seen.
#define _GNU_SOURCE
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { STREAMS = 64, BLOCKS = 1 << 16, HELD = 256, RELAXED = 2, GRANULE = 2 << 20 };
#define MEMORY (80ull << 30)
#define PRIMARY ((void*)0xc0)

typedef struct {
    unsigned at[STREAMS];
} Clock;
typedef struct {
    char* base;
    size_t bytes;
    int pooled, freed;
    Clock written, used;
} Block;
typedef struct {
    void* value;
    void (*destroy)(void*);
} Object;
typedef struct {
    uint64_t id;
    int references, blocks, objects;
    Block* block[HELD];
    Object* object[HELD];
} Graph;
typedef struct {
    Clock clock;
    int destroyed, successor;
    Graph* capture;
} Stream;
typedef struct {
    Clock clock;
    Graph* capture;
} Event;

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static Stream streams[STREAMS];
static Block blocks[BLOCKS];
static Clock host;
static Stream* spare_handle;
static int stream_count = 1, block_count, captures, process;
static uint64_t graph_count, used, reserved, waits;
static __thread void* contexts[8];
static __thread int depth, mode;
static __thread Stream* own_stream;

static void require(int rule, const char* function, const char* fault) {
    if (!rule) {
        fprintf(stderr, "mock driver: %s: %s\n", function, fault);
        abort();
    }
}
static void unlock(int* unused) { pthread_mutex_unlock(&mutex); }
static int setting(const char* name, int usual) { return getenv(name) ? atoi(getenv(name)) : usual; }

#define REQUIRE(rule, fault) require(rule, __func__, fault)
#define ENTER                                                                                                          \
    REQUIRE(process == getpid(), "called before cuInit, or after a fork");                                             \
    REQUIRE(contexts[depth] == PRIMARY, "the primary context is not current");                                         \
    int guard __attribute__((cleanup(unlock))) = pthread_mutex_lock(&mutex)
#define ENTER_UNCAPTURED                                                                                               \
    ENTER;                                                                                                             \
    REQUIRE(!captures || mode == RELAXED, "forbidden while a stream is being captured")

static void join(Clock* clock, const Clock* other) {
    for (int i = 0; i < STREAMS; i++)
        clock->at[i] = clock->at[i] > other->at[i] ? clock->at[i] : other->at[i];
}

static int is_before(const Clock* clock, const Clock* other) {
    for (int i = 0; i < STREAMS; i++)
        if (clock->at[i] > other->at[i])
            return 0;
    return 1;
}

static void wait_for(const Clock* clock) { waits++, join(&host, clock); }

void mock_account(uint64_t* bytes_held, uint64_t* host_waits) { *bytes_held = used, *host_waits = waits; }

static Stream* new_stream(void) {
    REQUIRE(stream_count < STREAMS, "too many streams for the mock");
    return &streams[stream_count++];
}

static Stream* stream_of(void* handle) {
    if ((uintptr_t)handle == 2)
        return own_stream ? own_stream : (own_stream = new_stream());
    Stream* stream = (uintptr_t)handle < 2 ? streams : handle;
    while (stream->successor)
        stream = streams + stream->successor;
    REQUIRE(!stream->destroyed, "the stream has been destroyed");
    return stream;
}

static void touch(Stream* stream, const char* address, int writes) {
    Block* block = blocks + block_count - 1;
    while (block >= blocks && !(block->base <= address && address < block->base + block->bytes))
        block--;
    REQUIRE(block >= blocks, "the address is not in device memory");
    REQUIRE(!block->freed, "memory is used after its free");
    if (stream->capture) {
        REQUIRE(stream->capture->blocks < HELD, "too large a graph for the mock");
        stream->capture->block[stream->capture->blocks++] = block;
        return;
    }
    join(&stream->clock, &host);
    for (int i = 0; i < STREAMS; i++)
        REQUIRE((writes ? block->used : block->written).at[i] <= stream->clock.at[i], "two streams race");
    const int self = stream - streams;
    block->used.at[self] = ++stream->clock.at[self];
    if (writes)
        block->written.at[self] = stream->clock.at[self];
}

// The driver and its devices.

int cuInit(unsigned flags) { return process = getpid(), setting("MOCK_INIT", 0); }
int cuDriverGetVersion(int* version) { return *version = setting("MOCK_VERSION", 13000), 0; }
int cuGetErrorName(int status, const char** name) { return *name = status == 100 ? "CUDA_ERROR_NO_DEVICE" : NULL, 0; }
int cuGetErrorString(int status, const char** text) { return *text = NULL, 1; }
int cuDeviceGetCount(int* count) { return *count = setting("MOCK_GPUS", 1), 0; }
int cuDeviceGet(int* device, int index) { return *device = index, 0; }
int cuDeviceGetName(char* name, int room, int device) { return strncpy(name, "Mock GPU", room), 0; }
int cuDeviceTotalMem_v2(size_t* bytes, int device) { return *bytes = MEMORY, 0; }
int cuDeviceGetAttribute(int* value, int attribute, int device) {
    const int capability = setting("MOCK_CAPABILITY", 90);
    const int values[] = {[16] = 132,    [36] = 2619000, [37] = 5120, [75] = capability / 10, [76] = capability % 10,
                          [97] = 232448, [115] = 1};
    return *value = values[attribute], 0;
}

int cuDevicePrimaryCtxRetain(void** context, int device) { return *context = PRIMARY, 0; }
int cuDevicePrimaryCtxGetState(int device, unsigned* flags, int* active) { return *flags = 0, *active = 1, 0; }
int cuCtxGetId(void* context, uint64_t* id) {
    context = context ? context : contexts[depth];
    return *id = (uintptr_t)context + setting("MOCK_RESETS", 0), context ? 0 : 201;
}
int cuCtxGetDevice(int* device) { return *device = 0, depth ? 0 : 201; }
int cuCtxCreate_v2(void** context, unsigned flags, int device) { return *context = contexts[++depth] = malloc(1), 0; }
int cuCtxGetCurrent(void** context) { return *context = contexts[depth], 0; }
int cuCtxPushCurrent_v2(void* context) { return contexts[++depth] = context, 0; }
int cuCtxPopCurrent_v2(void** context) { return *context = contexts[depth--], 0; }

// Streams and events.

int cuStreamCreate(Stream** stream, unsigned flags) {
    ENTER;
    *stream = new_stream();
    // The real driver reuses the handles of destroyed streams too.
    if (spare_handle && setting("MOCK_REUSE_HANDLES", 0))
        spare_handle->successor = *stream - streams, *stream = spare_handle, spare_handle = NULL;
    return 0;
}
int cuStreamDestroy_v2(void* handle) {
    ENTER;
    return stream_of(handle)->destroyed = 1, spare_handle = handle, 0;
}
int cuStreamGetId(void* handle, uint64_t* id) {
    ENTER_UNCAPTURED;
    REQUIRE(!stream_of(handle)->capture, "the stream is being captured");
    return *id = stream_of(handle) - streams, 0;
}
int cuStreamSynchronize(void* handle) {
    ENTER_UNCAPTURED;
    REQUIRE(!stream_of(handle)->capture, "the stream is being captured");
    return wait_for(&stream_of(handle)->clock), 0;
}
int cuStreamWaitEvent(void* handle, Event* event, unsigned flags) {
    ENTER;
    Stream* stream = stream_of(handle);
    REQUIRE(!stream->capture || stream->capture == event->capture, "a graph depends on work outside it");
    stream->capture = event->capture;
    return join(&stream->clock, &event->clock), 0;
}
int cuLaunchHostFunc(void* handle, void (*function)(void*), void* data) { return 0; }

int cuEventCreate(Event** event, unsigned flags) {
    ENTER;
    return *event = calloc(1, sizeof(Event)), 0;
}
int cuEventDestroy_v2(Event* event) {
    ENTER;
    REQUIRE(!setting("MOCK_RESETS", 0), "the event went with the reset");
    return free(event), 0;
}
int cuEventRecord(Event* event, void* handle) {
    ENTER;
    return *event = (Event){stream_of(handle)->clock, stream_of(handle)->capture}, 0;
}
int cuEventSynchronize(Event* event) {
    ENTER_UNCAPTURED;
    REQUIRE(!event->capture, "the event was captured");
    return wait_for(&event->clock), 0;
}
int cuEventQuery(Event* event) {
    ENTER_UNCAPTURED;
    REQUIRE(!event->capture, "the event was captured");
    return is_before(&event->clock, &host) ? 0 : 600;
}
int cuEventElapsedTime(float* milliseconds, Event* start, Event* end) { return *milliseconds = 1, 0; }

// Graphs. An instance is its graph, with one more reference.

int cuThreadExchangeStreamCaptureMode(int* other) {
    const int old = mode;
    return mode = *other, *other = old, 0;
}
int cuStreamBeginCapture_v2(void* handle, int how) {
    ENTER;
    Graph* graph = stream_of(handle)->capture = calloc(1, sizeof(Graph));
    return graph->id = ++graph_count, graph->references = 1, captures++, 0;
}
int cuStreamEndCapture(void* handle, Graph** graph) {
    ENTER;
    *graph = stream_of(handle)->capture;
    for (int i = 0; i < stream_count; i++)
        if (streams[i].capture == *graph)
            streams[i].capture = NULL;
    return captures--, 0;
}
int cuStreamGetCaptureInfo_v2(void* handle, int* status, uint64_t* id, Graph** graph, void* nodes, size_t* count) {
    ENTER;
    *graph = stream_of(handle)->capture;
    return *status = *graph != NULL, *id = *graph ? (*graph)->id : 0, 0;
}
int cuUserObjectCreate(Object** object, void* value, void (*destroy)(void*), unsigned references, unsigned flags) {
    return *object = malloc(sizeof(Object)), **object = (Object){value, destroy}, 0;
}
int cuUserObjectRelease(Object* object, unsigned count) { return object->destroy(object->value), 0; }
int cuGraphRetainUserObject(Graph* graph, Object* object, unsigned count, unsigned flags) {
    ENTER;
    REQUIRE(graph->objects < HELD, "too large a graph for the mock");
    return graph->object[graph->objects++] = object, 0;
}
int cuGraphInstantiateWithFlags(Graph** instance, Graph* graph, uint64_t flags) {
    return *instance = graph, graph->references++, 0;
}
int cuGraphLaunch(Graph* graph, void* handle) {
    ENTER;
    for (int i = 0; i < graph->blocks; i++)
        REQUIRE(!graph->block[i]->freed, "the graph uses memory that has been freed");
    return 0;
}
int cuGraphDestroy(Graph* graph) {
    // A destructor may not call the driver, so with no process on record any call aborts.
    const int saved = process;
    process = 0;
    if (--graph->references == 0)
        for (int i = 0; i < graph->objects; i++)
            cuUserObjectRelease(graph->object[i], 1);
    return process = saved, 0;
}
int cuGraphExecDestroy(Graph* graph) { return cuGraphDestroy(graph); }

// Memory. Addresses are never reused, and pages cost nothing until they are copied to.

static uint64_t whole_granules(uint64_t bytes) { return (bytes + GRANULE - 1) / GRANULE * GRANULE; }

static int allocate(char** address, size_t bytes, int pooled) {
    REQUIRE(bytes > 0 && block_count < BLOCKS, "no bytes, or too many allocations for the mock");
    if (used + bytes > MEMORY - (1 << 30))
        return 2;
    *address = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (*address == MAP_FAILED)
        return 2;
    blocks[block_count++] = (Block){*address, bytes, pooled};
    used += pooled ? bytes : 0;
    return reserved = reserved > used ? reserved : whole_granules(used), 0;
}
// Every address but the lowest is the last GPU's.
int cuPointerGetAttribute(int* gpu, int attribute, uint64_t address) {
    return *gpu = setting("MOCK_GPUS", 1) - 1, attribute != 9 || address < 4096;
}
int cuMemGetInfo_v2(size_t* spare, size_t* total) {
    *spare = getenv("MOCK_FREE_MB") ? (size_t)setting("MOCK_FREE_MB", 0) << 20 : MEMORY - reserved;
    return *total = MEMORY, 0;
}
int cuMemAlloc_v2(char** address, size_t bytes) {
    ENTER_UNCAPTURED;
    return allocate(address, bytes, 0);
}
int cuMemHostAlloc(void** pointer, size_t bytes, unsigned flags) {
    ENTER_UNCAPTURED;
    return *pointer = malloc(bytes), 0;
}
int cuMemPoolCreate(void** pool, const int* properties) {
    REQUIRE(properties[0] == 1 && properties[1] == 0 && properties[2] == 1, "not pinned memory on a device");
    return *pool = &used, 0;
}
int cuMemPoolSetAttribute(void* pool, int attribute, const uint64_t* value) { return 0; }
int cuMemPoolGetAttribute(void* pool, int attribute, uint64_t* value) { return *value = reserved, 0; }
int cuMemPoolTrimTo(void* pool, size_t keep) {
    ENTER_UNCAPTURED;
    return waits++, reserved = whole_granules(used), 0;
}
int cuMemAllocFromPoolAsync(char** address, size_t bytes, void* pool, void* handle) {
    ENTER_UNCAPTURED;
    REQUIRE(!stream_of(handle)->capture, "the memory would belong to the graph");
    const int status = allocate(address, bytes, 1);
    if (status == 0)
        touch(stream_of(handle), *address, 1);
    return status;
}
int cuMemFreeAsync(char* address, void* handle) {
    ENTER_UNCAPTURED;
    REQUIRE(!stream_of(handle)->capture, "a graph cannot free memory that is not its own");
    touch(stream_of(handle), address, 1);
    Block* block = blocks + block_count - 1;
    while (block->base != address)
        block--;
    return block->freed = 1, used -= block->bytes, madvise(address, block->bytes, MADV_DONTNEED);
}
int cuMemcpyHtoDAsync_v2(char* to, const void* from, size_t bytes, void* handle) {
    ENTER;
    return touch(stream_of(handle), to, 1), memcpy(to, from, bytes), 0;
}
int cuMemcpyDtoHAsync_v2(void* to, const char* from, size_t bytes, void* handle) {
    ENTER;
    return touch(stream_of(handle), from, 0), memcpy(to, from, bytes), 0;
}

// Kernels. A function is its name.

typedef struct {
    unsigned grid[3], block[3], shared;
    void* stream;
} Launch;

int cuModuleLoadData(void** module, const char* image) {
    ENTER_UNCAPTURED;
    REQUIRE(!memcmp(image, "\177ELF", 4) || strstr(image, ".target"), "the image is neither a cubin nor PTX");
    return *module = &used, 0;
}
int cuModuleGetFunction(char** function, void* module, const char* name) { return *function = strdup(name), 0; }
int cuFuncGetAttribute(int* value, int attribute, char* function) { return *value = 0, 0; }
int cuFuncSetAttribute(char* function, int attribute, int value) { return 0; }
int cuLaunchKernelEx(const Launch* launch, const char* function, char*** parameters, void** extra) {
    ENTER;
    const unsigned *grid = launch->grid, threads = launch->block[0];
    REQUIRE(grid[0] - 1 < INT32_MAX && grid[1] - 1 < 65535 && grid[2] - 1 < 65535, "the grid is out of range");
    REQUIRE(threads - 1 < 1024 && launch->shared <= 232448, "the block is out of range");
    Stream* stream = stream_of(launch->stream);
    for (int i = 0; i < 4 && !strncmp(function, "map", 3); i++)
        if (parameters[0][i])
            touch(stream, parameters[0][i], i == 3);
    return 0;
}
int cuTensorMapEncodeTiled(void* map, int type, unsigned rank, uintptr_t address, const uint64_t* extents,
                           const uint64_t* strides, const unsigned* box, const unsigned* steps, int interleave,
                           int swizzle, int promotion, int fill) {
    const unsigned inner = box[0] << (type == 4 ? 3 : type);
    int valid = (uintptr_t)map % 64 == 0 && address % 16 == 0 && rank - 1 < 5 && inner % 16 == 0;
    valid &= !swizzle || inner <= 16u << swizzle;
    for (unsigned i = 0; valid && i < rank; i++)
        valid = extents[i] - 1 < 1ull << 32 && box[i] - 1 < 256 &&
                (i == 0 || (strides[i - 1] % 16 == 0 && strides[i - 1] < 1ull << 40));
    return !valid;
}
