// Stands in for an NVRTC of the version MAJOR.9, which compiles nothing.

int nvrtcVersion(int* major, int* minor) { return *major = MAJOR, *minor = 9, 0; }

#define ABSENT(name) int nvrtc##name() { return 11; }
ABSENT(CreateProgram) ABSENT(DestroyProgram) ABSENT(CompileProgram) ABSENT(GetProgramLogSize) ABSENT(GetProgramLog)
ABSENT(GetCUBINSize) ABSENT(GetCUBIN) ABSENT(GetPTXSize) ABSENT(GetPTX)
