// The memory and address-space files of test/cases, inspected for both vendors. Compiling to
// assembly also audits it: an undefined symbol or unplanned shared memory is an error.

// DEFINE: %{case} =
// DEFINE: %{prefix} =
// DEFINE: %{inspect} = \
// DEFINE:   lowerdeck-opt %repo/test/cases/%{case}.mlir --lower-to-nvvm='chip=sm_90 opt-level=0' \
// DEFINE:   | FileCheck %s --check-prefix=%{prefix} && \
// DEFINE:   lowerdeck-opt %repo/test/cases/%{case}.mlir --lower-to-rocdl='chip=gfx942 opt-level=0' \
// DEFINE:   | FileCheck %s --check-prefix=%{prefix}

// REDEFINE: %{case} = shared-alloc-dealloc
// REDEFINE: %{prefix} = DEALLOC
// RUN: %{inspect}
// DEALLOC-NOT: {{malloc|free}}
// DEALLOC:     llvm.mlir.global external @__dynamic_shared_memory__() {addr_space = 3 : i32, alignment = 16 : i64} : !llvm.array<0 x i8>
// DEALLOC:     lowerdeck.shared_bytes = 1024 :
// DEALLOC-NOT: {{malloc|free}}

// REDEFINE: %{case} = shared-reuse-after-dealloc
// REDEFINE: %{prefix} = REUSE
// RUN: %{inspect}
// REUSE: lowerdeck.shared_bytes = 40960 :
// REUSE: llvm.load {{.*}} !llvm.ptr<3>
// REUSE: barrier
// REUSE: llvm.store {{.*}} !llvm.ptr<3>

// REDEFINE: %{case} = shared-odd-size-then-vector
// REDEFINE: %{prefix} = ODD
// RUN: %{inspect}
// ODD: lowerdeck.shared_bytes = 545 :

// REDEFINE: %{case} = shared-static-60k
// REDEFINE: %{prefix} = LARGE
// RUN: %{inspect}
// LARGE-NOT: llvm.array<15360
// LARGE:     lowerdeck.shared_bytes = 61440 :

// REDEFINE: %{case} = shared-static-plus-dynamic
// REDEFINE: %{prefix} = BOTH
// RUN: %{inspect}
// BOTH: lowerdeck.shared_bytes = 512 :

// REDEFINE: %{case} = two-kernels-own-shared
// REDEFINE: %{prefix} = TWO
// RUN: %{inspect}
// TWO: llvm.func @wide{{.*}} lowerdeck.shared_bytes = 45056 :
// TWO: llvm.func @narrow{{.*}} lowerdeck.shared_bytes = 24576 :

// REDEFINE: %{case} = call-shared-as-generic
// REDEFINE: %{prefix} = CALL
// RUN: %{inspect}
// CALL: lowerdeck.shared_bytes = 256 :
// CALL-NOT: llvm.call @mirror

// RUN: not lowerdeck compile %repo/test/cases/shared-over-device-limit.mlir --target sm_90 2>&1 | FileCheck %s --check-prefix=OVER -DLIMIT=232448
// RUN: not lowerdeck compile %repo/test/cases/shared-over-device-limit.mlir --target gfx942 2>&1 | FileCheck %s --check-prefix=OVER -DLIMIT=65536
// OVER: .mlir:6:5: error: kernel @reverse_big needs 320000 bytes of shared memory, {{.*}} limit of [[LIMIT]]
// OVER: .mlir:7:19: note: 320000 bytes for %tile

// RUN: lowerdeck compile %repo/test/cases/dynamic-shared-size-query.mlir --target sm_90 -O0 | FileCheck %s --check-prefix=SIZE-PTX
// SIZE-PTX: .extern .shared .align 16 .b8 __dynamic_shared_memory__[];
// SIZE-PTX: %dynamic_smem_size

// RUN: lowerdeck compile %repo/test/cases/dynamic-shared-size-query.mlir --target gfx942 -O0 | FileCheck %s --check-prefix=SIZE-AMD
// SIZE-AMD: s_load_dword {{.*}}, s[0:1], 0x1c
// SIZE-AMD: .amdhsa_group_segment_fixed_size 0
// SIZE-AMD: .amdhsa_user_sgpr_dispatch_ptr 1

// RUN: lowerdeck compile %repo/test/cases/alloca-default-space.mlir --target sm_90 -O0 | FileCheck %s --check-prefix=STACK-PTX
// STACK-PTX: .local {{.*}}[1024];
// STACK-PTX: ld.local

// RUN: lowerdeck compile %repo/test/cases/alloca-default-space.mlir --target gfx942 -O0 | FileCheck %s --check-prefix=STACK-AMD
// STACK-AMD: scratch_load_dword
// STACK-AMD: .uses_dynamic_stack: false
