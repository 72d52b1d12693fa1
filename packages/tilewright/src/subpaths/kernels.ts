export * from "@library/kernels/for-users";
