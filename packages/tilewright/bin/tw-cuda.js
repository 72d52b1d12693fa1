#!/usr/bin/env node
// This file is committed because a package manager links a command only if it exists at install time.
import "../dist/tw-cuda.mjs";
