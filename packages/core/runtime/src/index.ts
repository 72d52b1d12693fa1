export { type Binding, binder } from "./binder.ts";
export { bundleHash } from "./cache/bundle.ts";
export { BinaryCache, type CompiledBinary } from "./cache/cache.ts";
export { cacheFolder } from "./cache/cache-folder.ts";
export { readSealed, writeSealed } from "./cache/sealed-entries.ts";
export { CardDevice, type CardKind, type Toolchain } from "./card/card-device.ts";
export { DeviceFault } from "./card/faults.ts";
export type { PooledStorage } from "./card/pool.ts";
export { type CompileRequest, librariesUnder, VendorCompiler } from "./card/vendor-compiler.ts";
export { formulasAmong, namesInFormula, type SizeFormula, withDerivedSizes } from "./checks/derived-sizes.ts";
export { inPlainWords } from "./checks/plain-words.ts";
export { checkUnclaimed, isClaimed, queueInTurn } from "./claims.ts";
export { argumentsInBytes, inBytes } from "./coded-parameters.ts";
export { type Comparison, compareTensors, type Tolerance } from "./compare.ts";
export type {
  Argument,
  Device,
  Executable,
  ProcessorInfo,
  Recording,
  Sequence,
  TargetInfo,
  Transfer,
  UnfoldingLimits,
  Watched,
} from "./device.ts";
export { bytesFor, decodeElements, encodeArray, encodeElements, storedElements, type Values } from "./elements.ts";
export type { Archive } from "./files/archive.ts";
export { npyHolds, readNpy, writeNpy } from "./files/npy.ts";
export { readNpz, withNpz } from "./files/npz.ts";
export { readingInParallel, type StartRead } from "./files/parallel-reads.ts";
export { refusePlaceholder } from "./files/placeholders.ts";
export { readSafetensors, withSafetensors, writeSafetensors } from "./files/safetensors.ts";
export { decodeText, fileInMemory, fileReads, readTensorFile, readTextFile } from "./files/tensor-file.ts";
export { HostDevice, HostStorage, hostElements, hostView, onHost } from "./host-device.ts";
export type { BuiltProgram } from "./launch-plan.ts";
export * from "./launch-plan.ts";
export { checkWords, firstOffenderWord, offenderIn } from "./logs/check-words.ts";
export { Journal, journalLength, journalLogs, recordLength } from "./logs/journal.ts";
export { failedAssertion, type Message, printValues } from "./messages.ts";
export { attempt, type Opened, once, required } from "./opened.ts";
export { overlap } from "./overlap.ts";
export { type NormalFill, normalRecipe, onDevice, scramble } from "./random.ts";
export { figuresOf, formatReport, type KernelReport, type Report } from "./report.ts";
export * from "./signature.ts";
export { Storage, sizeClassOf } from "./storage.ts";
export { readStored, type StoredFile, startsAsStored, writeStored } from "./stored/file.ts";
export { loaderFor, Player } from "./stored/player.ts";
export type { Script } from "./stored/script.ts";
export { kernelPlanShape, reportSchema, scriptSchema } from "./stored/script.ts";
export { elementCount, footprint, formatShape, rowMajorStrides, type Strided, unravel } from "./strides.ts";
export { Tensor } from "./tensor.ts";
export { summarizeTimes, type Timing, type TimingOptions } from "./timing.ts";
export { type Progress, search, type Trial } from "./tuning/search.ts";
export { type Configuration, configurationsOf, type Space } from "./tuning/space.ts";
export { StandIns } from "./tuning/stand-ins.ts";
export { bucketOf, type CheckedCall, type TuningKey, TuningStore } from "./tuning/store.ts";
export { alignedVariant, factsOf } from "./variant.ts";
