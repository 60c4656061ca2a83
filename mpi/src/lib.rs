//! Safe MPI for Rust, with operations that finish while the program computes.
