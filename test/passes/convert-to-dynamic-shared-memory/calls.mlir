// RUN: lowerdeck-opt %s --split-input-file --convert-to-dynamic-shared-memory | FileCheck %s

!tile = memref<64xf32, #gpu.address_space<workgroup>>

gpu.module @callee_declares {
  // The two calls share bytes, with a barrier between them.
  // CHECK-LABEL: gpu.func @before_its_callee{{.*}}shared_bytes = 256 :
  // CHECK:       memref.load
  // CHECK:       gpu.barrier
  // CHECK-NEXT:  memref.store
  gpu.func @before_its_callee(%x: f32, %i: index) kernel {
    %y = func.call @outer(%x, %i) : (f32, index) -> f32
    %z = func.call @exchange(%y, %i) : (f32, index) -> f32
    gpu.return
  }
  func.func private @exchange(%x: f32, %i: index) -> f32 {
    %t = gpu.thread_id x
    %tile = memref.alloc() : !tile
    memref.store %x, %tile[%t] : !tile
    gpu.barrier
    %y = memref.load %tile[%i] : !tile
    return %y : f32
  }
  func.func private @outer(%x: f32, %i: index) -> f32 {
    %y = func.call @exchange(%x, %i) : (f32, index) -> f32
    return %y : f32
  }
  // CHECK-LABEL: gpu.func @after_its_callee{{.*}}shared_bytes = 256 :
  // CHECK-NOT:   func.call
  gpu.func @after_its_callee(%x: f32, %i: index) kernel {
    %y = func.call @outer(%x, %i) : (f32, index) -> f32
    gpu.return
  }
}

// -----

!tile = memref<64xf32, #gpu.address_space<workgroup>>

gpu.module @global_in_callee {
  memref.global "private" @tile : !tile = uninitialized
  func.func private @read_or_zero(%i: index, %c: i1) -> f32 {
    cf.cond_br %c, ^read, ^zero
  ^read:
    %tile = memref.get_global @tile : !tile
    %y = memref.load %tile[%i] : !tile
    return %y : f32
  ^zero:
    %zero = arith.constant 0.0 : f32
    return %zero : f32
  }
  // CHECK-LABEL: gpu.func @writes_for_its_callee{{.*}}shared_bytes = 256 :
  // CHECK:       memref.store
  // CHECK:       scf.execute_region
  // CHECK:       memref.load
  gpu.func @writes_for_its_callee(%x: f32, %i: index, %c: i1) kernel {
    %tile = memref.get_global @tile : !tile
    memref.store %x, %tile[%i] : !tile
    %y = func.call @read_or_zero(%i, %c) : (index, i1) -> f32
    gpu.return
  }
}

// -----

!tile = memref<64xf32, #gpu.address_space<workgroup>>

gpu.module @callee_receives {
  func.func private @identity(%tile: !tile) -> !tile {
    return %tile : !tile
  }
  func.func private @read(%tile: !tile, %i: index) -> f32 {
    %y = memref.load %tile[%i] : !tile
    return %y : f32
  }
  // CHECK-LABEL: gpu.func @returned_view_lives_on{{.*}}shared_bytes = 512 :
  // CHECK:       func.call @identity
  gpu.func @returned_view_lives_on(%i: index) workgroup(%a: !tile, %b: !tile) kernel {
    %view = func.call @identity(%a) : (!tile) -> !tile
    %x = memref.load %a[%i] : !tile
    %y = func.call @read(%b, %i) : (!tile, index) -> f32
    %z = memref.load %view[%i] : !tile
    gpu.return
  }
  // CHECK-LABEL: gpu.func @done_when_the_call_returns{{.*}}shared_bytes = 256 :
  // CHECK:       func.call @read
  // CHECK-NEXT:  gpu.barrier
  // CHECK-NEXT:  func.call @read
  gpu.func @done_when_the_call_returns(%i: index) workgroup(%a: !tile, %b: !tile) kernel {
    %x = func.call @read(%a, %i) : (!tile, index) -> f32
    %y = func.call @read(%b, %i) : (!tile, index) -> f32
    gpu.return
  }
}
