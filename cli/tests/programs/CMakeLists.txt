cmake_minimum_required(VERSION 3.18)
project(hello C CXX Fortran)
find_package(MPI 5.0 REQUIRED)

add_executable(hello_c hello.c)
target_link_libraries(hello_c MPI::MPI_C)

configure_file(hello.c hello.cpp COPYONLY)
add_executable(hello_cxx hello.cpp)
target_link_libraries(hello_cxx MPI::MPI_CXX)

add_executable(hello_fortran hello.f90)
target_link_libraries(hello_fortran MPI::MPI_Fortran)

enable_testing()
foreach(program hello_c hello_cxx hello_fortran)
  add_test(NAME ${program} COMMAND ${MPIEXEC_EXECUTABLE} ${MPIEXEC_NUMPROC_FLAG} 2 $<TARGET_FILE:${program}>)
  # With a pattern to pass, CTest ignores the status. A rank that fails makes mpiexec say so.
  set_tests_properties(${program} PROPERTIES
    PASS_REGULAR_EXPRESSION "rank 1 of 2|2 ranks" FAIL_REGULAR_EXPRESSION "mpiexec: ")
endforeach()
