// An integration test of the kind that upstream's runner takes.
// RUN: lowerdeck run %s --target sm_90 --device sim | FileCheck %s
// RUN: lowerdeck run %s --target gfx942 -O0 | FileCheck %s
// RUN: not lowerdeck run %s --target gfx942 --entry calls_a_stranger 2>&1 \
// RUN:   | FileCheck %s --check-prefix=STRANGER

func.func private @printMemrefF32(memref<*xf32>) attributes {llvm.emit_c_interface}
func.func private @printMemref1dI32(memref<?xi32>)
func.func private @printI64(i64)
func.func private @printComma()
func.func private @printNewline()
func.func private @verifyMemRefF32(memref<*xf32>, memref<*xf32>) -> i64
func.func private @mgpuMemGetDeviceMemRef1dInt32(memref<?xi32>) -> memref<?xi32>
func.func private @stranger()

memref.global "private" constant @halves : memref<2x3xf32> = dense<[[0.0, 0.5, 1.0], [1.5, 2.0, 9.0]]>

func.func @main() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %c3 = arith.constant 3 : index
  %half = arith.constant 0.5 : f32
  %data = memref.alloc() {alignment = 64} : memref<2x3xf32>
  %unranked = memref.cast %data : memref<2x3xf32> to memref<*xf32>
  gpu.host_register %unranked : memref<*xf32>
  affine.for %i = 0 to 6 {
    %integer = arith.index_cast %i : index to i32
    %value = arith.sitofp %integer : i32 to f32
    affine.store %value, %data[%i floordiv 3, %i mod 3] : memref<2x3xf32>
  }
  %counts = memref.alloc(%c2) : memref<?xi32>
  %on_device = call @mgpuMemGetDeviceMemRef1dInt32(%counts) : (memref<?xi32>) -> memref<?xi32>

  // CHECK: before
  // CHECK-NEXT: row 0
  // CHECK-NEXT: row 1
  vector.print str "before\n"
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c2, %gy = %c1, %gz = %c1)
             threads(%tx, %ty, %tz) in (%sx = %c3, %sy = %c1, %sz = %c1) {
    %value = memref.load %data[%bx, %tx] : memref<2x3xf32>
    %halved = arith.mulf %value, %half : f32
    memref.store %halved, %data[%bx, %tx] : memref<2x3xf32>
    %integer = arith.fptosi %value : f32 to i32
    %sum = gpu.all_reduce add %integer uniform {} : (i32) -> i32
    %first = arith.cmpi eq, %tx, %c0 : index
    scf.if %first {
      memref.store %sum, %on_device[%bx] : memref<?xi32>
      gpu.printf "row %d\n", %bx : index
    }
    gpu.terminator
  }

  // CHECK-NEXT: Unranked Memref base@ = 0x{{.*}} rank = 2 offset = 0 sizes = [2, 3] strides = [3, 1] data =
  // CHECK-NEXT: {{\[}}[0, 0.5, 1],
  // CHECK-NEXT: [1.5, 2, 2.5]]
  call @printMemrefF32(%unranked) : (memref<*xf32>) -> ()
  // CHECK-NEXT: Memref base@
  // CHECK-NEXT: [3, 12]
  call @printMemref1dI32(%counts) : (memref<?xi32>) -> ()

  // CHECK-NEXT: ( ( 0, 0.5, 1 ), ( 1.5, 2, 2.5 ) )
  %all = vector.transfer_read %data[%c0, %c0], %half : memref<2x3xf32>, vector<2x3xf32>
  vector.print %all : vector<2x3xf32>
  // CHECK-NEXT: 1.64872
  %root_of_e = math.exp %half : f32
  vector.print %root_of_e : f32

  // CHECK-NEXT: 1, -7
  %halves = memref.get_global @halves : memref<2x3xf32>
  %expected = memref.cast %halves : memref<2x3xf32> to memref<*xf32>
  %errors = call @verifyMemRefF32(%unranked, %expected) : (memref<*xf32>, memref<*xf32>) -> i64
  %negative = arith.constant -7 : i64
  call @printI64(%errors) : (i64) -> ()
  call @printComma() : () -> ()
  call @printI64(%negative) : (i64) -> ()
  call @printNewline() : () -> ()

  gpu.host_unregister %unranked : memref<*xf32>
  memref.dealloc %data : memref<2x3xf32>
  memref.dealloc %counts : memref<?xi32>
  return
}

func.func @calls_a_stranger() {
  // STRANGER: run-host-code.mlir:{{[0-9]+}}:3: error: {{.*}}the external function 'stranger'
  call @stranger() : () -> ()
  return
}
