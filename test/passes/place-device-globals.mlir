// RUN: lowerdeck-opt %s --place-device-globals | FileCheck %s

// CHECK: memref.global "private" constant @on_the_host : memref<2xi32> =
memref.global "private" constant @on_the_host : memref<2xi32> = dense<[1, 2]>

gpu.module @kernels {
  // CHECK: constant @table : memref<2xi32, #gpu.address_space<global>> = dense<[3, 4]>
  memref.global "private" constant @table : memref<2xi32> = dense<[3, 4]>
  // CHECK: constant @placed : memref<2xi32, 4> =
  memref.global "private" constant @placed : memref<2xi32, 4> = dense<[5, 6]>

  // CHECK:      %[[TABLE:.*]] = memref.get_global @table : memref<2xi32, #gpu.address_space<global>>
  // CHECK-NEXT: %[[GENERIC:.*]] = memref.memory_space_cast %[[TABLE]]
  // CHECK-NEXT: memref.load %[[GENERIC]]
  // CHECK-NEXT: memref.get_global @placed : memref<2xi32, 4>
  // CHECK-NEXT: gpu.return
  gpu.func @kernel(%i: index) kernel {
    %table = memref.get_global @table : memref<2xi32>
    %x = memref.load %table[%i] : memref<2xi32>
    %placed = memref.get_global @placed : memref<2xi32, 4>
    gpu.return
  }
}
