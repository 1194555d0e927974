// RUN: lowerdeck-opt %s --split-input-file --inline-device-functions --verify-diagnostics | FileCheck %s

// CHECK-LABEL: gpu.module @nested_calls
// CHECK-NEXT:  func.func private @__nv_expf
// CHECK-NEXT:  gpu.func @k(%[[X:.*]]: f32, %[[P:.*]]: i1)
// CHECK-NEXT:  scf.if
// CHECK-NEXT:  scf.execute_region -> f32 {
// CHECK-NEXT:  cf.cond_br %[[P]]
// CHECK:       scf.yield %[[X]]
// CHECK:       %[[E:.*]] = func.call @__nv_expf(%[[X]])
// CHECK-NEXT:  scf.yield %[[E]]
// CHECK-NOT:   @recursive
// CHECK:       func.func @host
// CHECK-NEXT:  call @host
gpu.module @nested_calls {
  func.func private @__nv_expf(f32) -> f32
  func.func @exp(%x: f32) -> f32 attributes {no_inline} {
    %e = func.call @__nv_expf(%x) : (f32) -> f32
    return %e : f32
  }
  func.func @maybe_exp(%x: f32, %skip: i1) -> f32 {
    cf.cond_br %skip, ^same, ^raise
  ^same:
    return %x : f32
  ^raise:
    %e = func.call @exp(%x) : (f32) -> f32
    return %e : f32
  }
  gpu.func @k(%x: f32, %p: i1) kernel {
    scf.if %p {
      %r = func.call @maybe_exp(%x, %p) : (f32, i1) -> f32
    }
    gpu.return
  }
  func.func @recursive_but_never_called() {
    func.call @recursive_but_never_called() : () -> ()
    return
  }
}
func.func @host() {
  func.call @host() : () -> ()
  return
}

// -----

gpu.module @recursion {
  func.func @forever() {
    // expected-error @+1 {{this call to 'forever' is recursive}}
    func.call @forever() : () -> ()
    return
  }
  gpu.func @k() kernel {
    func.call @forever() : () -> ()
    gpu.return
  }
}

// -----

gpu.module @function_pointer {
  llvm.func @f() {
    llvm.return
  }
  llvm.func @k() attributes {gpu.kernel} {
    // expected-error @+1 {{device code cannot take the address of a function}}
    %f = llvm.mlir.addressof @f : !llvm.ptr
    llvm.return
  }
}

// -----

// CHECK-LABEL: gpu.module @no_kernel
// CHECK-NEXT:  func.func @exported
// CHECK-NEXT:  arith.negf
// CHECK-NOT:   @helper
gpu.module @no_kernel {
  func.func @exported(%x: f32) -> f32 {
    %y = call @helper(%x) : (f32) -> f32
    return %y : f32
  }
  func.func private @helper(%x: f32) -> f32 {
    %y = arith.negf %x : f32
    return %y : f32
  }
}
