// RUN: lowerdeck-opt %s --split-input-file --convert-to-dynamic-shared-memory | FileCheck %s
// RUN: lowerdeck-opt %s --split-input-file --convert-to-dynamic-shared-memory --convert-to-dynamic-shared-memory | FileCheck %s

#workgroup = #gpu.address_space<workgroup>

// CHECK-LABEL: gpu.module @every_kind
// CHECK-NOT:   memref.global
// CHECK:       gpu.func @kernel(%{{.*}}: index) private(%{{.*}}) kernel attributes {lowerdeck.shared_bytes = 240 : i64}
// CHECK-NEXT:  %[[POOL:.*]] = gpu.dynamic_shared_memory
// CHECK-NEXT:  %[[AT:.*]] = arith.constant 0 :
// CHECK-NEXT:  memref.view %[[POOL]][%[[AT]]][] : {{.*}} to memref<32xf32, #gpu.address_space<workgroup>>
// CHECK-NEXT:  %[[AT:.*]] = arith.constant 128 :
// CHECK-NEXT:  %[[VIEW:.*]] = memref.view %[[POOL]][%[[AT]]][]
// CHECK-NEXT:  memref.memory_space_cast %[[VIEW]] : {{.*}} to memref<16xf32, 3>
// CHECK-NEXT:  arith.constant 192 :
// CHECK:       arith.constant 224 :
// CHECK:       arith.constant 224 :
// CHECK-NOT:   memref.dealloc
gpu.module @every_kind {
  memref.global "private" @global : memref<4xf32, #workgroup> = uninitialized
  func.func private @use(memref<32xf32, #workgroup>, memref<16xf32, 3>, memref<8xf32, #workgroup>, memref<4xf32, #workgroup>)
  gpu.func @kernel(%i: index) workgroup(%attribution: memref<32xf32, #workgroup>)
      private(%own: memref<4xf32, #gpu.address_space<private>>) kernel {
    %alloc = memref.alloc() : memref<16xf32, 3>
    %alloca = memref.alloca() : memref<8xf32, #workgroup>
    %global = memref.get_global @global : memref<4xf32, #workgroup>
    %again = memref.get_global @global : memref<4xf32, #workgroup>
    func.call @use(%attribution, %alloc, %alloca, %global)
        : (memref<32xf32, #workgroup>, memref<16xf32, 3>, memref<8xf32, #workgroup>, memref<4xf32, #workgroup>) -> ()
    %x = memref.load %again[%i] : memref<4xf32, #workgroup>
    memref.dealloc %alloc : memref<16xf32, 3>
    gpu.return
  }
}

// -----

// Sizes are those of LLVM's layout.
// CHECK: func.func @bits{{.*}}shared_bytes = 10 :
func.func @bits(%i: index) -> i4 {
  %buffer = memref.alloc() : memref<10xi4, 3>
  %x = memref.load %buffer[%i] : memref<10xi4, 3>
  return %x : i4
}

// CHECK: func.func @indices{{.*}}shared_bytes = 8 :
func.func @indices() -> index {
  %buffer = memref.alloc() : memref<index, 3>
  %x = memref.load %buffer[] : memref<index, 3>
  return %x : index
}

// CHECK: func.func @odd_vectors{{.*}}shared_bytes = 320 :
func.func @odd_vectors(%i: index) -> vector<2x3xf32> {
  %buffer = memref.alloc() : memref<10xvector<2x3xf32>, 3>
  %x = memref.load %buffer[%i] : memref<10xvector<2x3xf32>, 3>
  return %x : vector<2x3xf32>
}

// CHECK: func.func @padded_rows{{.*}}shared_bytes = 148 :
// CHECK: memref.reinterpret_cast %{{.*}} to offset: [2], sizes: [4, 8], strides: [9, 1]
func.func @padded_rows(%i: index) -> f32 {
  %buffer = memref.alloc() : memref<4x8xf32, strided<[9, 1], offset: 2>, 3>
  %x = memref.load %buffer[%i, %i] : memref<4x8xf32, strided<[9, 1], offset: 2>, 3>
  return %x : f32
}

// CHECK: func.func @bounded_size{{.*}}shared_bytes = 256 :
// CHECK: %[[SIZE:.*]] = affine.min
// CHECK: memref.view %{{.*}}[%{{.*}}][%[[SIZE]]]
func.func @bounded_size(%n: index) -> f32 {
  %size = affine.min affine_map<()[n] -> (n, 64)>()[%n]
  %buffer = memref.alloc(%size) : memref<?xf32, 3>
  %x = memref.load %buffer[%n] : memref<?xf32, 3>
  return %x : f32
}

// -----

// Stated and assumed alignments both hold.
// CHECK-LABEL: func.func @alignment
// CHECK-SAME:  lowerdeck.shared_alignment = 1024 : i64, lowerdeck.shared_bytes = 1064 :
// CHECK:       memref.assume_alignment %{{.*}}, 1024
// CHECK-NEXT:  arith.constant 0 :
// CHECK:       arith.constant 1024 :
// CHECK:       arith.constant 256 :
func.func private @use(memref<40xi8, 3>, memref<40xi8, 3>, memref<40xi8, 3>)
func.func @alignment() {
  %first = memref.alloc() {alignment = 1024} : memref<40xi8, 3>
  %second = memref.alloc() {alignment = 1024} : memref<40xi8, 3>
  %third = memref.alloc() : memref<40xi8, 3>
  %assumed = memref.assume_alignment %third, 256 : memref<40xi8, 3>
  call @use(%first, %second, %assumed) : (memref<40xi8, 3>, memref<40xi8, 3>, memref<40xi8, 3>) -> ()
  return
}

// -----

// CHECK-LABEL: gpu.module @unread
// CHECK-NEXT:  gpu.func @kernel(%{{.*}}: f32, %{{.*}}: index) kernel {
// CHECK-NEXT:  gpu.barrier
// CHECK-NEXT:  gpu.return
gpu.module @unread {
  memref.global "private" @never_named : memref<64xf32, 3>
  gpu.func @kernel(%x: f32, %i: index) workgroup(%unused: memref<100000xf32, 3>) kernel {
    %written = memref.alloc() : memref<100000xf32, 3>
    %view = memref.cast %written : memref<100000xf32, 3> to memref<?xf32, 3>
    memref.store %x, %view[%i] : memref<?xf32, 3>
    %old = memref.atomic_rmw addf %x, %written[%i] : (f32, memref<100000xf32, 3>) -> f32
    gpu.barrier
    memref.dealloc %written : memref<100000xf32, 3>
    gpu.return
  }
}

// -----

// The store may go to either buffer, so the one that is never read still needs its bytes.
// CHECK: func.func @write_through_select{{.*}}shared_bytes = 128 :
// CHECK: memref.store
func.func @write_through_select(%c: i1, %x: f32, %i: index) -> f32 {
  %read = memref.alloc() : memref<16xf32, 3>
  %unread = memref.alloc() : memref<16xf32, 3>
  %either = arith.select %c, %read, %unread : memref<16xf32, 3>
  memref.store %x, %either[%i] : memref<16xf32, 3>
  %y = memref.load %read[%i] : memref<16xf32, 3>
  return %y : f32
}

// -----

!pool = memref<?xi8, #gpu.address_space<workgroup>>

// The user's memory starts after the pool, at its own alignment, under both of its names.
// CHECK-LABEL: func.func @beside_dynamic_memory
// CHECK-SAME:  lowerdeck.shared_bytes = 128 :
// CHECK:       %[[POOL:.*]] = memref.assume_alignment
// CHECK:       %[[ALL:.*]] = memref.dim %[[POOL]]
// CHECK:       %[[REST:.*]] = arith.subi %[[ALL]], %c128
// CHECK:       %[[USER:.*]] = memref.view %[[POOL]][%c128{{.*}}][%[[REST]]]
// CHECK:       memref.assume_alignment %[[USER]], 128
// CHECK:       memref.view %[[USER]][%c0{{.*}}][] : {{.*}} to memref<0xf16
memref.global "private" @extern : memref<0xf16, 3>
func.func private @use(memref<5xf32, 3>, !pool, memref<0xf16, 3>)
func.func @beside_dynamic_memory() {
  %fixed = memref.alloc() : memref<5xf32, 3>
  %dynamic = gpu.dynamic_shared_memory : !pool
  %aligned = memref.assume_alignment %dynamic, 128 : !pool
  %extern = memref.get_global @extern : memref<0xf16, 3>
  call @use(%fixed, %aligned, %extern) : (memref<5xf32, 3>, !pool, memref<0xf16, 3>) -> ()
  return
}

// -----

// CHECK-LABEL: gpu.module @llvm_dialect
// CHECK-NEXT:  llvm.func @kernel{{.*}}lowerdeck.shared_bytes = 512 :
// CHECK:       llvm.inttoptr
gpu.module @llvm_dialect {
  llvm.mlir.global private @tile() {addr_space = 3 : i32} : !llvm.array<4 x array<32 x f32>>
  llvm.func @kernel() attributes {gpu.kernel} {
    %tile = llvm.mlir.addressof @tile : !llvm.ptr<3>
    %x = llvm.load %tile : !llvm.ptr<3> -> f32
    llvm.return
  }
}

// -----

// CHECK-LABEL: gpu.module @unchanged
// CHECK-NEXT:  memref.global "private" @table
// CHECK-NEXT:  gpu.func @kernel() kernel {
// CHECK-NEXT:  memref.alloc() : memref<4xf32>
// CHECK-NEXT:  memref.alloca() : memref<4xf32, #gpu.address_space<private>>
// CHECK-NEXT:  gpu.dynamic_shared_memory
// CHECK-NEXT:  gpu.return
gpu.module @unchanged {
  memref.global "private" @table : memref<4xf32, 1>
  gpu.func @kernel() kernel {
    %heap = memref.alloc() : memref<4xf32>
    %stack = memref.alloca() : memref<4xf32, #gpu.address_space<private>>
    %dynamic = gpu.dynamic_shared_memory : memref<?xi8, #gpu.address_space<workgroup>>
    gpu.return
  }
}

// -----

// CHECK-LABEL: gpu.func @only_its_shape_is_read
// CHECK-SAME:  lowerdeck.shared_bytes = 16 :
// CHECK:       %[[VIEW:.*]] = memref.view {{.*}} to memref<8x9xf32
// CHECK:       memref.dim %[[VIEW]]
gpu.module @kernels {
  gpu.func @only_its_shape_is_read(%i: index) workgroup(%tile: memref<8x9xf32, #gpu.address_space<workgroup>>) kernel {
    %read = memref.alloc() : memref<4xf32, 3>
    %x = memref.load %read[%i] : memref<4xf32, 3>
    %size = memref.dim %tile, %i : memref<8x9xf32, #gpu.address_space<workgroup>>
    gpu.return
  }
}
