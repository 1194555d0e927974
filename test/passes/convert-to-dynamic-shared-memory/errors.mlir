// RUN: lowerdeck-opt %s --split-input-file --convert-to-dynamic-shared-memory=chip=gfx942 --verify-diagnostics

gpu.module @kernels {
  // expected-error @below {{kernel @too_big needs 80000 bytes of shared memory, 14464 more than the limit of 65536 on gfx942}}
  gpu.func @too_big(%i: index) kernel {
    // expected-note @below {{50000 bytes for memref.alloc : memref<50000xi8, 3>, live at the peak}}
    %a = memref.alloc() : memref<50000xi8, 3>
    // expected-note @below {{30000 bytes for memref.alloc : memref<30000xi8, 3>, live at the peak}}
    %b = memref.alloc() : memref<30000xi8, 3>
    // expected-note @below {{1000 bytes for memref.alloc : memref<1000xi8, 3>, not live at the peak}}
    %c = memref.alloc() : memref<1000xi8, 3>
    %x = memref.load %a[%i] : memref<50000xi8, 3>
    // expected-note @below {{the peak is here: 80000 bytes in 2 buffers}}
    %y = memref.load %b[%i] : memref<30000xi8, 3>
    %z = memref.load %a[%i] : memref<50000xi8, 3>
    %w = memref.load %c[%i] : memref<1000xi8, 3>
    gpu.return
  }
}

// -----

func.func @too_big_with_dynamic_memory(%n: index) {
  %own = arith.constant 65000 : i32
  // expected-error @below {{this launch needs 66000 bytes of shared memory, 464 more than the limit of 65536 on gfx942; 1000 of them are for the kernel's own buffers}}
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %n, %gy = %n, %gz = %n) threads(%x, %y, %z) in (%sx = %n, %sy = %n, %sz = %n)
      dynamic_shared_memory_size %own workgroup(%tile: memref<1000xi8, 3>) {
    %v = memref.load %tile[%x] : memref<1000xi8, 3>
    gpu.terminator
  }
  return
}

// -----

func.func @unbounded(%n: index) -> f32 {
  // expected-error @below {{has no bound at compile time}}
  %buffer = memref.alloc(%n) : memref<?xf32, 3>
  %x = memref.load %buffer[%n] : memref<?xf32, 3>
  return %x : f32
}

// -----

func.func @over_aligned() {
  // expected-error @below {{can be aligned to 1024 bytes at most, not 2048}}
  %buffer = memref.alloc() {alignment = 2048} : memref<4xf32, 3>
  return
}

// -----

// expected-error @below {{@zeros cannot have an initial value}}
memref.global "private" @zeros : memref<4xf32, 3> = dense<0.0>
func.func @initialised() {
  %buffer = memref.get_global @zeros : memref<4xf32, 3>
  return
}

// -----

func.func @kept_for_any_time(%first: memref<4xf32, 3>, %n: index, %keep: i1) {
  // expected-note @below {{a later iteration receives it here}}
  %last = scf.for %i = %n to %n step %n iter_args(%old = %first) -> memref<4xf32, 3> {
    // expected-error @below {{cannot outlive the loop iteration that allocates it}}
    %new = memref.alloc() : memref<4xf32, 3>
    %next = arith.select %keep, %old, %new : memref<4xf32, 3>
    scf.yield %next : memref<4xf32, 3>
  }
  return
}

// -----

// expected-error @below {{@recursive is recursive, so it cannot declare workgroup memory}}
func.func @recursive() {
  %buffer = memref.alloc() : memref<4xf32, 3>
  call @recursive() : () -> ()
  return
}
