//! Empty: `generate` wants only what the build of rdma-sys leaves.
