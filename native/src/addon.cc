// The addon's exports, which index.ts types. Worker threads may load it too.

#include "cpu/processor.h"
#include "cuda/vendor.h"
#include "exposed.h"
#include "hip/vendor.h"
#include "jobs.h"

namespace tilewright {
namespace {

const Vendor& vendorNamed(Napi::Value value) {
  const std::string name = value.As<Napi::String>();
  if (name == "cuda") return cuda::vendor;
  if (name == "hip") return hip::vendor;
  throw std::invalid_argument("the addon knows no vendor named " + name);
}

Napi::Value openCompiler(const Napi::CallbackInfo& call) {
  const auto compiler = vendorNamed(call[0]).openCompiler(fromJs(call[1], To<Strings>{}));
  compile_pool::guardExit();
  return Exposed(call.Env(), compiler)
      .method("version", &Compiler::version)
      .method("path", &Compiler::path)
      .method("accepts", &Compiler::accepts)
      .method("compile", &Compiler::compile)
      .asyncMethod<CompileJob>("compileAsync", &Compiler::compile)
      .object();
}

Napi::Value countCards(const Napi::CallbackInfo& call) {
  return toJs(call.Env(), vendorNamed(call[0]).countCards(fromJs(call[1], To<Strings>{})));
}

Napi::Value cudaDriverVersion(const Napi::CallbackInfo& call) {
  return toJs(call.Env(), cuda::driverVersion(fromJs(call[0], To<Strings>{})));
}

Napi::Value openDriver(const Napi::CallbackInfo& call) {
  const std::uint32_t ordinal = fromJs(call[2], To<std::uint32_t>{});
  return Exposed(call.Env(), vendorNamed(call[0]).openDriver(fromJs(call[1], To<Strings>{}), ordinal))
      .method("info", &Driver::info)
      .method("freeBytes", &Driver::freeBytes)
      .method("allocate", &Driver::allocate)
      .method("allocateMapped", &Driver::allocateMapped)
      .method("free", &Driver::free)
      .method("peek", &Driver::peek)
      .method("write", &Driver::write)
      .method("read", &Driver::read)
      .method("writeInline", &Driver::writeInline)
      .method("copy", &Driver::copy)
      .method("fill", &Driver::fill)
      .method("pinnedBytes", &Driver::pinnedBytes)
      .method("allocatePinned", &Driver::allocatePinned)
      .asyncMethod<PoolJob>("allocatePinnedAsync", &Driver::allocatePinned)
      .method("sharePinned", &Driver::sharePinned)
      .method("isPinnedShared", &Driver::isPinnedShared)
      .method("releasePinned", &Driver::releasePinned)
      .method("writePinned", &Driver::writePinned)
      .method("readPinned", &Driver::readPinned)
      .method("lendPinned", &Driver::lendPinned)
      .method("upload", &Driver::upload)
      .method("download", &Driver::download)
      .method("loadModule", &Driver::loadModule)
      .method("loadKernel", &Driver::loadKernel)
      .method("residentClusters", &Driver::residentClusters)
      .method("largestGrid", &Driver::largestGrid)
      .method("launch", &Driver::launch)
      .method("encodeTensorMap", &Driver::encodeTensorMap)
      .method("encodeIm2colMap", &Driver::encodeIm2colMap)
      .method("createStream", &Driver::createStream)
      .method("synchronize", &Driver::synchronize)
      .asyncMethod<PoolJob>("synchronizeAsync", &Driver::synchronizeOffThread)
      .method("createEvent", &Driver::createEvent)
      .method("createUntimedEvent", &Driver::createUntimedEvent)
      .method("hasHappened", &Driver::hasHappened)
      .asyncMethod<PoolJob>("synchronizeEventsAsync", &Driver::synchronizeEventsOffThread)
      .method("record", &Driver::record)
      .method("wait", &Driver::wait)
      .method("elapsedMilliseconds", &Driver::elapsedMilliseconds)
      .method("beginCapture", &Driver::beginCapture)
      .method("endCapture", &Driver::endCapture)
      .method("replay", &Driver::replay)
      .method("revisesGraphs", &Driver::revisesGraphs)
      .method("beginRevisableCapture", &Driver::beginRevisableCapture)
      .method("revise", &Driver::revise)
      .object();
}

Napi::Value openProcessor(const Napi::CallbackInfo& call) {
  using cpu::Processor;
  return Exposed(call.Env(), std::make_shared<Processor>(fromJs(call[0], To<std::uint32_t>{})))
      .method("cacheBytes", &Processor::cacheBytes)
      .method("addressOf", &Processor::addressOf)
      .method("loadModule", &Processor::loadModule)
      .method("loadKernel", &Processor::loadKernel)
      .method("launch", &Processor::launch)
      .method("copy", &Processor::copy)
      .method("fill", &Processor::fill)
      .method("submit", &Processor::submit)
      .method("finish", &Processor::finish)
      .asyncMethod<PoolJob>("finishAsync", &Processor::finishApart)
      .method("readFault", &Processor::readFault)
      .object();
}

void adjustExternalMemory(const Napi::CallbackInfo& call) {
  Napi::MemoryManagement::AdjustExternalMemory(call.Env(), call[0].As<Napi::Number>().Int64Value());
}

Napi::Object initialize(Napi::Env env, Napi::Object exports) {
  exports["openCompiler"] = Napi::Function::New<openCompiler>(env);
  exports["countCards"] = Napi::Function::New<countCards>(env);
  exports["cudaDriverVersion"] = Napi::Function::New<cudaDriverVersion>(env);
  exports["openDriver"] = Napi::Function::New<openDriver>(env);
  exports["openProcessor"] = Napi::Function::New<openProcessor>(env);
  exports["adjustExternalMemory"] = Napi::Function::New<adjustExternalMemory>(env);
  return exports;
}

}  // namespace

NODE_API_MODULE(tilewright, initialize)

}  // namespace tilewright
