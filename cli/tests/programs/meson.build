project('hello', 'c', 'fortran')
foreach language, source : {'c': 'hello.c', 'fortran': 'hello.f90'}
  executable('hello_' + language, source, dependencies: dependency('mpi', language: language))
endforeach
