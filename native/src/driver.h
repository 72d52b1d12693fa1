// What a vendor supplies: a run-time compiler and a driver. Nothing here knows of JavaScript.
//
// A call that fails throws std::runtime_error, with the vendor's name for the call and for the error.

#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

namespace tilewright {

using Address = std::uint64_t;
using Bytes = std::span<std::uint8_t>;
using Numbers = std::span<double>;
using Strings = std::vector<std::string>;

struct Compilation {
  bool succeeded = false;  // If not, the source or an option was at fault, and the log says how.
  std::vector<std::uint8_t> binary;
  std::string assembly;  // Empty if the compiler gives none.
  std::string log;
};

// Needs no card and no driver, and may be called from any thread.
class Compiler {
 public:
  virtual ~Compiler() = default;
  virtual std::string version() = 0;
  virtual std::string path() = 0;  // The library that was opened.
  // False for an architecture that `compile` would not even try.
  virtual bool accepts(const std::string& /*architecture*/) { return true; }
  virtual Compilation compile(const std::string& source, const Strings& options) = 0;
};

// Something of the driver's that is released with its last handle. Each vendor derives its own.
struct Resource {
  virtual ~Resource() = default;
};
struct Module : Resource {};
struct Kernel : Resource {};
struct Stream : Resource {};
struct Event : Resource {};
struct Graph : Resource {};
// A share in a block of the host's page-locked memory. The block is freed with its last share.
struct Pinned : Resource {};

template <typename T>
using Handle = std::shared_ptr<T>;

// Bytes that stay valid for as long as `share` is held.
struct Loan {
  Bytes bytes;
  Handle<Pinned> share;
};

struct DeviceInfo {
  std::string name;
  std::string architecture;
  std::uint32_t multiprocessors;
  std::uint64_t memoryBytes;
  std::uint64_t cacheBytes;
};

// All that stays the same from launch to launch. Grids, blocks and clusters have one dimension.
struct KernelShape {
  std::string name;
  std::uint32_t threads;
  std::uint32_t sharedBytes;  // Dynamic.
  std::uint32_t clusterSize;
  bool early;  // Its blocks may start while the kernel before it runs, and wait for that one themselves.
  std::vector<std::uint32_t> parameterOffsets;  // Where each parameter lies in the bytes that `launch` is given.
};

// One card. A call that takes a stream is queued on it, and returns at once unless it says otherwise. Each leaves the
// thread's current context or device as it found it.
class Driver {
 public:
  virtual ~Driver() = default;
  virtual DeviceInfo info() = 0;

  // What no process has allocated.
  virtual std::uint64_t freeBytes() = 0;
  // Aligned to 256 bytes. Gives 0 if the card has no room, which the caller may be able to make. What is not freed
  // lasts as long as this object.
  virtual Address allocate(std::uint64_t byteLength) = 0;
  // The same of the host's memory, which is pinned, and which the card reaches at the same address.
  virtual Address allocateMapped(std::uint64_t byteLength) = 0;
  virtual void free(Address) = 0;
  // Reads mapped memory as it is now, with no wait and no call of the driver.
  virtual void peek(Address, Bytes) = 0;
  // These two wait for the copy, since JavaScript may free the bytes as soon as they return.
  virtual void write(Handle<Stream>, Address, Bytes) = 0;
  virtual void read(Handle<Stream>, Address, Bytes) = 0;
  // Takes the bytes now, and waits for nothing. Gives false, and does nothing, if they are too many for that.
  virtual bool writeInline(Handle<Stream>, Address, Bytes) = 0;
  virtual void copy(Handle<Stream>, Address to, Address from, std::uint64_t byteLength) = 0;
  virtual void fill(Handle<Stream>, Address, std::uint64_t byteLength, std::uint8_t byte) = 0;

  // All that `allocatePinned` has given, and that somebody still has a share in.
  virtual std::uint64_t pinnedBytes() = 0;
  virtual Handle<Pinned> allocatePinned(std::uint64_t byteLength) = 0;
  virtual Handle<Pinned> sharePinned(Handle<Pinned>) = 0;
  // Whether the block has another share, or a loan.
  virtual bool isPinnedShared(Handle<Pinned>) = 0;
  // Gives up this share now, and not with its handle.
  virtual void releasePinned(Handle<Pinned>) = 0;
  // These three reach the block's first bytes as they are now, with no wait and no call of the driver.
  virtual void writePinned(Handle<Pinned>, Bytes) = 0;
  virtual void readPinned(Handle<Pinned>, Bytes) = 0;
  virtual Loan lendPinned(Handle<Pinned>, std::uint64_t byteLength) = 0;
  // These two do not wait, so the caller keeps its share, and leaves the block alone, until the copy is done.
  virtual void upload(Handle<Stream>, Address to, Handle<Pinned> from, std::uint64_t byteLength) = 0;
  virtual void download(Handle<Stream>, Handle<Pinned> to, Address from, std::uint64_t byteLength) = 0;

  virtual Handle<Module> loadModule(Bytes binary) = 0;
  virtual Handle<Kernel> loadKernel(Handle<Module>, KernelShape) = 0;
  // How many of the kernel's clusters the whole card holds at once. With a cluster size of 1, that counts blocks.
  virtual std::uint32_t residentClusters(Handle<Kernel>) = 0;
  // The most blocks that one launch may have.
  virtual std::uint32_t largestGrid(Handle<Kernel>) = 0;
  // The parameters are copied, so one buffer can serve every launch.
  virtual void launch(Handle<Stream>, Handle<Kernel>, std::uint32_t blocks, Bytes parameters) = 0;
  // Describes a tensor to the bulk copy engine, with zeros past its edges. Axes are listed innermost first, and
  // `byteStrides` leaves out that one, whose elements are adjacent.
  virtual void encodeTensorMap(Bytes map, Address, std::uint32_t elementBytes, Numbers extents, Numbers byteStrides,
                               Numbers box, std::uint32_t swizzleBytes) = 0;
  // The same for images, of four axes. A box is so many channels of so many pixels. `walk` holds the lower corner, the
  // upper one and the steps, each along the width and then the height.
  virtual void encodeIm2colMap(Bytes map, Address, std::uint32_t elementBytes, Numbers extents, Numbers byteStrides,
                               Numbers box, std::uint32_t swizzleBytes, Numbers walk) = 0;

  virtual Handle<Stream> createStream() = 0;
  // Waits for all that is queued.
  virtual void synchronize(Handle<Stream>) = 0;
  // The same, from another thread. It first lets any capture end.
  virtual void synchronizeOffThread(Handle<Stream>) = 0;
  virtual Handle<Event> createEvent() = 0;
  // An event that only orders work. It keeps no time, which makes it cheaper.
  virtual Handle<Event> createUntimedEvent() = 0;
  // Whether the work before the event is done, with no wait. It throws if that work has faulted.
  virtual bool hasHappened(Handle<Event>) = 0;
  // Waits for each event, from another thread. It first lets any capture end.
  virtual void synchronizeEventsOffThread(std::vector<Handle<Event>>) = 0;
  virtual void record(Handle<Stream>, Handle<Event>) = 0;
  // Makes the stream's later work wait for the event.
  virtual void wait(Handle<Stream>, Handle<Event>) = 0;
  // Waits for both events.
  virtual double elapsedMilliseconds(Handle<Event> start, Handle<Event> end) = 0;

  // Between these two, what is queued on the stream is recorded and does not run. The first lets any wait on
  // another thread end.
  virtual void beginCapture(Handle<Stream>) = 0;
  virtual Handle<Graph> endCapture(Handle<Stream>) = 0;
  virtual void replay(Handle<Stream>, Handle<Graph>) = 0;

  // Whether the next two may be called.
  virtual bool revisesGraphs() = 0;
  // As `beginCapture`, for a graph of launches on that stream alone.
  virtual void beginRevisableCapture(Handle<Stream>) = 0;
  // Gives one of such a graph's launches, by its number, another grid and other parameters. Replays that are queued keep the old.
  virtual void revise(Handle<Graph>, std::uint32_t launch, std::uint32_t blocks, Bytes parameters) = 0;
};

// `libraries` are the paths or names to try, in order.
struct Vendor {
  std::shared_ptr<Compiler> (*openCompiler)(const Strings& libraries);
  // Throws where there is none.
  std::uint32_t (*countCards)(const Strings& libraries);
  std::shared_ptr<Driver> (*openDriver)(const Strings& libraries, std::uint32_t ordinal);
};

}  // namespace tilewright
