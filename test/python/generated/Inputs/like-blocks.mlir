module attributes {gpu.container_module} { gpu.module @kernels {
gpu.func @kernel(%arg9: memref<2688xi16>, %arg10: memref<2688xi16>, %arg11: memref<2688xi16>, %arg19: memref<112xi16>, %arg48: memref<3x688xi16>, %arg60: memref<320xi16, strided<[2], offset: ?>>) kernel attributes {known_block_size = array<i32: 128, 1, 1>} {
  %c3 = arith.constant 128 : index
  %c6 = arith.constant 672 : index
  %c8 = arith.constant 0 : index
  %c12 = arith.constant 1 : i16
  %c16 = arith.constant 3 : i16
  %c21 = arith.constant 4 : index
  %c25 = arith.constant -8 : index
  %c30 = arith.constant 3 : index
  %c33 = arith.constant 2 : index
  %c37 = arith.constant 1 : index
  %c63 = arith.constant -1 : index
  %thread_id0 = gpu.thread_id x
  %block_id1 = gpu.block_id x
  %grid_dim2 = gpu.grid_dim x
  %v4 = arith.muli %block_id1, %c3 : index
  %v5 = arith.addi %v4, %thread_id0 : index
  %v7 = arith.cmpi slt, %v5, %c6 : index
  scf.if %v7 -> () {
    %m13 = memref.reinterpret_cast %arg10 to offset: [%v5], sizes: [1], strides: [1] : memref<2688xi16> to memref<1xi16, strided<[1], offset: ?>>
    %v15 = memref.load %m13[%c8] : memref<1xi16, strided<[1], offset: ?>>
    %v17 = arith.muli %c12, %c16 : i16
    %v18 = arith.addi %v17, %v15 : i16
    %v20 = memref.dim %arg19, %c8 : memref<112xi16>
    %v22 = arith.divui %v20, %c21 : index
    %v23 = arith.muli %block_id1, %c21 : index
    %v24 = arith.addi %v23, %c21 : index
    %v26 = arith.muli %v5, %c25 : index
    %v27 = arith.addi %v26, %v24 : index
    %v28 = arith.remui %v27, %v22 : index
    %v29 = arith.muli %v28, %c21 : index
    %v31 = arith.addi %v29, %c30 : index
    %v32 = memref.load %arg19[%v31] : memref<112xi16>
    %v34 = arith.addi %v29, %c33 : index
    %v35 = memref.load %arg19[%v34] : memref<112xi16>
    %v36 = memref.load %arg19[%v29] : memref<112xi16>
    %v38 = arith.addi %v29, %c37 : index
    %v39 = memref.load %arg19[%v38] : memref<112xi16>
    %v40 = arith.muli %v18, %c16 : i16
    %v41 = arith.xori %v40, %v32 : i16
    %v42 = arith.muli %v41, %c16 : i16
    %v43 = arith.subi %v42, %v35 : i16
    %v44 = arith.muli %v43, %c16 : i16
    %v45 = arith.xori %v44, %v36 : i16
    %v46 = arith.muli %v45, %c16 : i16
    %v47 = arith.xori %v46, %v39 : i16
    %v49 = arith.addi %c8, %c37 : index
    %v50 = memref.load %arg48[%v49, %v5] : memref<3x688xi16>
    %v51 = arith.addi %v5, %c33 : index
    %v52 = memref.load %arg48[%c8, %v51] : memref<3x688xi16>
    %v53 = memref.load %arg48[%c8, %v5] : memref<3x688xi16>
    %v54 = arith.muli %v47, %c16 : i16
    %v55 = arith.addi %v54, %v50 : i16
    %v56 = arith.muli %v55, %c16 : i16
    %v57 = arith.subi %v56, %v52 : i16
    %v58 = arith.muli %v57, %c16 : i16
    %v59 = arith.xori %v58, %v53 : i16
    %v61 = memref.dim %arg60, %c8 : memref<320xi16, strided<[2], offset: ?>>
    %v62 = arith.divui %v61, %c37 : index
    %v64 = arith.addi %thread_id0, %c63 : index
    %v65 = arith.cmpi ult, %v64, %v62 : index
    %v66 = arith.select %v65, %v64, %c8 : index
    %v67 = memref.load %arg60[%v66] : memref<320xi16, strided<[2], offset: ?>>
    %v68 = arith.muli %v59, %c16 : i16
    %v69 = arith.xori %v68, %v67 : i16
    %v70 = arith.muli %c6, %c30 : index
    %v71 = arith.addi %v70, %v5 : index
    memref.store %v69, %arg9[%v71] : memref<2688xi16>
    scf.yield
  }
  gpu.return
}
} }
