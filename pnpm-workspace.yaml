packages:
  - packages/*/*
  - packages/tilewright
  - native
allowBuilds:
  esbuild: true
