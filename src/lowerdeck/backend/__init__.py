"""All that is particular to IREE: conversion to LLVM, and serialization."""
