// RUN: lowerdeck-opt %s --convert-to-dynamic-shared-memory | FileCheck %s

!tile = memref<64xf32, #gpu.address_space<workgroup>>

gpu.module @kernels {
  // CHECK-LABEL: gpu.func @hand_over{{.*}}shared_bytes = 256 :
  // CHECK:       memref.load
  // CHECK-NEXT:  gpu.barrier
  // CHECK-NEXT:  memref.store
  gpu.func @hand_over(%i: index) workgroup(%a: !tile, %b: !tile) kernel {
    %x = memref.load %a[%i] : !tile
    memref.store %x, %b[%i] : !tile
    %y = memref.load %b[%i] : !tile
    gpu.return
  }

  // CHECK-LABEL: gpu.func @existing_barrier_serves{{.*}}shared_bytes = 256 :
  // CHECK:       gpu.barrier
  // CHECK-NOT:   gpu.barrier
  gpu.func @existing_barrier_serves(%i: index) workgroup(%a: !tile, %b: !tile) kernel {
    %x = memref.load %a[%i] : !tile
    gpu.barrier
    %y = memref.load %b[%i] : !tile
    gpu.return
  }

  // CHECK-LABEL: gpu.func @barrier_in_a_branch_does_not{{.*}}shared_bytes = 256 :
  // CHECK:       gpu.barrier
  // CHECK-NEXT:  }
  // CHECK-NEXT:  gpu.barrier
  gpu.func @barrier_in_a_branch_does_not(%i: index, %c: i1) workgroup(%a: !tile, %b: !tile) kernel {
    %x = memref.load %a[%i] : !tile
    scf.if %c {
      gpu.barrier
    }
    %y = memref.load %b[%i] : !tile
    gpu.return
  }

  // CHECK-LABEL: gpu.func @uniform_branch{{.*}}shared_bytes = 256 :
  // CHECK:       scf.if
  // CHECK-NEXT:  memref.load
  // CHECK-NEXT:  gpu.barrier
  gpu.func @uniform_branch(%i: index) workgroup(%a: !tile, %b: !tile) kernel {
    %block = gpu.block_id x
    %c = arith.cmpi ult, %block, %i : index
    scf.if %c {
      %x = memref.load %a[%i] : !tile
      %y = memref.load %b[%i] : !tile
    }
    gpu.return
  }

  // CHECK-LABEL: gpu.func @divergent_branch{{.*}}shared_bytes = 512 :
  // CHECK-NOT:   gpu.barrier
  gpu.func @divergent_branch(%i: index) workgroup(%a: !tile, %b: !tile) kernel {
    %thread = gpu.thread_id x
    %c = arith.cmpi ult, %thread, %i : index
    scf.if %c {
      %x = memref.load %a[%i] : !tile
    } else {
      %y = memref.load %b[%i] : !tile
    }
    gpu.return
  }

  // CHECK-LABEL: gpu.func @between_divergent_branches{{.*}}shared_bytes = 256 :
  // CHECK:       memref.load
  // CHECK-NEXT:  }
  // CHECK-NEXT:  gpu.barrier
  // CHECK-NEXT:  scf.if
  gpu.func @between_divergent_branches(%i: index) workgroup(%a: !tile, %b: !tile) kernel {
    %thread = gpu.thread_id x
    %c = arith.cmpi ult, %thread, %i : index
    scf.if %c {
      %x = memref.load %a[%i] : !tile
    }
    scf.if %c {
      %y = memref.load %b[%i] : !tile
    }
    gpu.return
  }

  // CHECK-LABEL: gpu.func @after_an_early_return{{.*}}shared_bytes = 512 :
  // CHECK-NOT:   gpu.barrier
  gpu.func @after_an_early_return(%i: index) workgroup(%a: !tile, %b: !tile) kernel {
    %thread = gpu.thread_id x
    %c = arith.cmpi ult, %thread, %i : index
    cf.cond_br %c, ^leave, ^work
  ^leave:
    gpu.return
  ^work:
    %x = memref.load %a[%i] : !tile
    %y = memref.load %b[%i] : !tile
    gpu.return
  }

  // CHECK-LABEL: gpu.func @after_whole_blocks_return{{.*}}shared_bytes = 256 :
  // CHECK:       memref.load
  // CHECK-NEXT:  gpu.barrier
  gpu.func @after_whole_blocks_return(%i: index) workgroup(%a: !tile, %b: !tile) kernel {
    %block = gpu.block_id x
    %c = arith.cmpi ult, %block, %i : index
    cf.cond_br %c, ^work, ^leave
  ^work:
    %x = memref.load %a[%i] : !tile
    %y = memref.load %b[%i] : !tile
    cf.br ^leave
  ^leave:
    gpu.return
  }

  // CHECK-LABEL: gpu.func @after_branches_join{{.*}}shared_bytes = 256 :
  // CHECK:       ^bb2:
  // CHECK-NEXT:  gpu.barrier
  gpu.func @after_branches_join(%i: index) workgroup(%a: !tile, %b: !tile) kernel {
    %thread = gpu.thread_id x
    %c = arith.cmpi ult, %thread, %i : index
    cf.cond_br %c, ^some, ^all
  ^some:
    %x = memref.load %a[%i] : !tile
    cf.br ^all
  ^all:
    %y = memref.load %b[%i] : !tile
    gpu.return
  }

  // An iteration may read what the last one wrote.
  // CHECK-LABEL: gpu.func @declared_outside_a_loop{{.*}}shared_bytes = 512 :
  // CHECK-NOT:   gpu.barrier
  gpu.func @declared_outside_a_loop(%i: index, %n: index) workgroup(%a: !tile, %b: !tile) kernel {
    scf.for %k = %i to %n step %i {
      %x = memref.load %a[%i] : !tile
      %y = memref.load %b[%i] : !tile
    }
    gpu.return
  }

  // The bytes change hands along the back edge too.
  // CHECK-LABEL: gpu.func @declared_inside_a_loop{{.*}}shared_bytes = 256 :
  // CHECK:       gpu.barrier
  // CHECK-NEXT:  memref.load
  // CHECK-NEXT:  gpu.barrier
  // CHECK-NEXT:  memref.load
  gpu.func @declared_inside_a_loop(%i: index, %n: index) kernel {
    scf.for %k = %i to %n step %i {
      %a = memref.alloc() : !tile
      %b = memref.alloc() : !tile
      %x = memref.load %a[%i] : !tile
      %y = memref.load %b[%i] : !tile
    }
    gpu.return
  }

  // Each iteration's buffer takes over from the one before.
  // CHECK-LABEL: gpu.func @allocated_in_a_loop_of_branches
  // CHECK:       ^bb1:
  // CHECK-NEXT:  gpu.barrier
  gpu.func @allocated_in_a_loop_of_branches(%x: f32, %i: index, %c: i1) kernel {
    cf.br ^again
  ^again:
    %a = memref.alloc() : !tile
    memref.store %x, %a[%i] : !tile
    gpu.barrier
    %y = memref.load %a[%i] : !tile
    cf.cond_br %c, ^again, ^done
  ^done:
    gpu.return
  }

  // The branch is not proved uniform, but the barrier in it is valid only if it is.
  // CHECK-LABEL: gpu.func @allocated_beside_a_barrier
  // CHECK:       scf.for
  // CHECK-NEXT:  gpu.barrier
  gpu.func @allocated_beside_a_barrier(%flag: memref<i1>, %x: f32, %i: index, %n: index) kernel {
    %c = memref.load %flag[] : memref<i1>
    scf.if %c {
      scf.for %k = %i to %n step %i {
        %a = memref.alloc() : !tile
        memref.store %x, %a[%i] : !tile
        gpu.barrier
        %y = memref.load %a[%i] : !tile
      }
    }
    memref.store %c, %flag[] : memref<i1>
    gpu.return
  }

  // CHECK-LABEL: gpu.func @swapped_through_a_loop{{.*}}shared_bytes = 768 :
  gpu.func @swapped_through_a_loop(%i: index, %n: index) workgroup(%a: !tile, %b: !tile, %c: !tile) kernel {
    %last:2 = scf.for %k = %i to %n step %i iter_args(%from = %a, %to = %b) -> (!tile, !tile) {
      %x = memref.load %from[%i] : !tile
      memref.store %x, %to[%i] : !tile
      scf.yield %to, %from : !tile, !tile
    }
    %y = memref.load %c[%i] : !tile
    %z = memref.load %last#0[%i] : !tile
    gpu.return
  }

  // CHECK-LABEL: gpu.func @address_escapes{{.*}}shared_bytes = 512 :
  gpu.func @address_escapes(%i: index) workgroup(%a: !tile, %b: !tile) kernel {
    %address = memref.extract_aligned_pointer_as_index %a : !tile -> index
    %y = memref.load %b[%i] : !tile
    gpu.return
  }

  // CHECK-LABEL: gpu.func @copy_still_in_flight{{.*}}shared_bytes = 512 :
  gpu.func @copy_still_in_flight(%in: memref<64xf32>, %i: index) workgroup(%a: !tile, %b: !tile) kernel {
    %copy = nvgpu.device_async_copy %in[%i], %a[%i], 4 : memref<64xf32> to !tile
    %group = nvgpu.device_async_create_group %copy
    nvgpu.device_async_wait %group {numGroups = 1 : i32}
    %y = memref.load %b[%i] : !tile
    gpu.return
  }

  // CHECK-LABEL: gpu.func @copy_has_landed{{.*}}shared_bytes = 256 :
  // CHECK:       nvgpu.device_async_wait
  // CHECK-NEXT:  gpu.barrier
  gpu.func @copy_has_landed(%in: memref<64xf32>, %i: index) workgroup(%a: !tile, %b: !tile) kernel {
    %copy = nvgpu.device_async_copy %in[%i], %a[%i], 4 : memref<64xf32> to !tile
    %group = nvgpu.device_async_create_group %copy
    gpu.barrier
    nvgpu.device_async_wait %group
    %y = memref.load %b[%i] : !tile
    gpu.return
  }
}
