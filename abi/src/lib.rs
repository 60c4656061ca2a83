//! Internal to Headway: the MPI standard ABI for C and Fortran.
