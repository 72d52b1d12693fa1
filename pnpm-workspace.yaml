packages:
  - packages/*/*
  - packages/tilewright
  - native
  - test
# Tests, examples and benchmarks import these. The root manifest cannot list them: npm reads it too, to install from git.
publicHoistPattern:
  - "@backend/*"
  - "@core/*"
  - "@dialect/*"
  - "@frontend/*"
  - "@library/*"
  - tilewright
allowBuilds:
  esbuild: true
  # Its script only downloads libraries for GPUs. The tests run it on the cpu, as an oracle.
  onnxruntime-node: false
