# `make` builds the OpenMP port. Name any other library to build that, and set these to suit your compiler.
CXXFLAGS ?= -O3 -march=native
OPENMP ?= -fopenmp
# Add your GPU's flag, such as --offload-arch=gfx942 for Clang, or -foffload=nvptx-none for GCC.
OFFLOAD ?= -fopenmp
# For nvc++ it is -acc.
OPENACC ?= -fopenacc
NVCC ?= nvcc
NVCCFLAGS ?= -O3 -arch=native
RUSTC ?= rustc
RUSTFLAGS ?= -C opt-level=3 -C target-cpu=native

# The folder of finbench.h. Outside the clone, make that file with `finbench source finbench.h > finbench.h`.
INCLUDE ?= ../../kernels/port

HEADERS = textbook.h philox.h
# $(call directives,FLAGS) builds directives.cpp, and tells the port its flags.
directives = $(CXX) -std=c++17 -I$(INCLUDE) $(1) -DBUILD_FLAGS='"$(1)"' -shared -fPIC $< -o $@

libopenmp.so: directives.cpp $(HEADERS)
	$(call directives,$(CXXFLAGS) $(OPENMP))

libtarget.so: directives.cpp $(HEADERS)
	$(call directives,$(CXXFLAGS) $(OFFLOAD) -DOFFLOAD)

libopenacc.so: directives.cpp $(HEADERS)
	$(call directives,$(CXXFLAGS) $(OPENACC))

libcuda_port.so: cuda.cu $(HEADERS)
	$(NVCC) -std=c++17 -I$(INCLUDE) $(NVCCFLAGS) -DBUILD_FLAGS='"$(NVCCFLAGS)"' -shared -Xcompiler -fPIC $< -o $@

librust.so: threads.rs
	COMPILER="$$($(RUSTC) --version | cut -d ' ' -f 1,2)" BUILD_FLAGS="$(RUSTFLAGS)" \
		$(RUSTC) --edition 2021 --crate-type cdylib $(RUSTFLAGS) $< -o $@

.DELETE_ON_ERROR:
