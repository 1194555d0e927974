// RUN: lowerdeck-opt %s --check-leaks --verify-diagnostics -o %t.checked
// RUN: lowerdeck-opt %s --insert-deallocs --verify-diagnostics -o %t.mended
// RUN: diff %t.checked %t.mended

func.func private @create() -> (memref<f32> {lowerdeck.ownership = "owned"})
func.func private @lookup() -> (memref<f32> {lowerdeck.ownership = "borrowed"})
func.func private @destroy(memref<f32> {lowerdeck.ownership = "owned"})

func.func @declared_ownership() {
  %mine = call @create() : () -> memref<f32>
  %theirs = call @lookup() : () -> memref<f32>
  call @destroy(%mine) : (memref<f32>) -> ()
  return
}

func.func @one_flag_decides_both(%owns: i1, %borrowed: memref<f32>) {
  %a = scf.if %owns -> memref<f32> {
    %new = memref.alloc() : memref<f32>
    scf.yield %new : memref<f32>
  } else {
    scf.yield %borrowed : memref<f32>
  }
  scf.if %owns {
    memref.dealloc %a : memref<f32>
  }
  return
}

func.func @comparisons_exclude_each_other(%n: index) {
  %c3 = arith.constant 3 : index
  %c4 = arith.constant 4 : index
  %a = memref.alloc() : memref<f32>
  %small = arith.cmpi slt, %n, %c4 : index
  %large = arith.cmpi sgt, %n, %c3 : index
  scf.if %small {
    memref.dealloc %a : memref<f32>
  }
  scf.if %large {
    memref.dealloc %a : memref<f32>
  }
  return
}

func.func @swapped_buffers(%n: index) {
  %a = memref.alloc() : memref<f32>
  %b = memref.alloc() : memref<f32>
  %x, %y = affine.for %i = 0 to %n iter_args(%from = %a, %to = %b) -> (memref<f32>, memref<f32>) {
    memref.copy %from, %to : memref<f32> to memref<f32>
    affine.yield %to, %from : memref<f32>, memref<f32>
  }
  memref.dealloc %x : memref<f32>
  memref.dealloc %y : memref<f32>
  return
}

func.func @handed_on(%slot: memref<memref<f32>>) -> memref<?xf32> {
  %stored = memref.alloc() : memref<f32>
  memref.store %stored, %slot[] : memref<memref<f32>>
  %small = memref.alloc() : memref<4xf32>
  %grown = memref.realloc %small : memref<4xf32> to memref<8xf32>
  %returned = memref.cast %grown : memref<8xf32> to memref<?xf32>
  return %returned : memref<?xf32>
}

func.func @recursive(%again: i1, %a: memref<f32>) -> memref<f32> {
  %no = arith.constant false
  cf.cond_br %again, ^deeper, ^done
^deeper:
  %new = memref.alloc() : memref<f32>
  memref.dealloc %a : memref<f32>
  %result = call @recursive(%no, %new) : (i1, memref<f32>) -> memref<f32>
  return %result : memref<f32>
^done:
  return %a : memref<f32>
}

func.func @conditional_dealloc(%first: i1) -> memref<f32> {
  %yes = arith.constant true
  %a = memref.alloc() : memref<f32>
  %b = memref.alloc() : memref<f32>
  %kept = arith.select %first, %a, %b : memref<f32>
  %owned = bufferization.dealloc (%a, %b : memref<f32>, memref<f32>) if (%yes, %yes) retain (%kept : memref<f32>)
  return %kept : memref<f32>
}

func.func @constants_and_slices(%i: index) -> f32 {
  %constant = arith.constant dense<1.0> : tensor<4xf32>
  %slice = tensor.extract_slice %constant[0] [2] [1] : tensor<4xf32> to tensor<2xf32>
  %x = tensor.extract %slice[%i] : tensor<2xf32>
  return %x : f32
}

gpu.module @kernels {
  gpu.func @workgroup_memory() kernel {
    %named = memref.alloc() : memref<4xf32, #gpu.address_space<workgroup>>
    %numbered = memref.alloc() : memref<4xf32, 3>
    gpu.return
  }
}

func.func @first_iteration_borrows(%first: memref<f32>, %n: index) -> memref<f32> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %last = scf.for %i = %c0 to %n step %c1 iter_args(%old = %first) -> memref<f32> {
    %new = memref.alloc() : memref<f32>
    memref.copy %old, %new : memref<f32> to memref<f32>
    %is_ours = arith.cmpi sgt, %i, %c0 : index
    scf.if %is_ours {
      memref.dealloc %old : memref<f32>
    }
    scf.yield %new : memref<f32>
  }
  memref.copy %last, %first : memref<f32> to memref<f32>
  return %last : memref<f32>
}
