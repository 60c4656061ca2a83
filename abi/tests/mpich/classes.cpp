// Built with MPICH's C++ bindings. A call through a reference takes the library's table of virtual functions.
#include <mpi.h>

#include <cassert>
#include <cstring>

static void add(const void *in, void *out, int, const MPI::Datatype &type) {
    assert(type == MPI::INT);
    *static_cast<int *>(out) += *static_cast<const int *>(in);
}

static int handled;

static void handler(MPI::Comm &comm, int *code, ...) {
    handled += comm.Get_topology() == MPI::CART;
    throw *code;
}

static void use(MPI::Intracomm &world, const MPI::Datatype &integer) {
    int rank = world.Get_rank(), size = world.Get_size(), sum = rank, got;
    bool periodic = true;
    MPI::Op op;
    MPI::Status status;
    op.Init(add, true);
    world.Allreduce(MPI::IN_PLACE, &sum, 1, integer, op);
    assert(sum == size * (size - 1) / 2 && integer.Get_size() == 4);
    MPI::Request request = world.Isend(&rank, 1, integer, (rank + 1) % size, 3);
    world.Recv(&got, 1, integer, MPI::ANY_SOURCE, MPI::ANY_TAG, status);
    request.Wait();
    assert(status.Get_source() == got && status.Get_count(integer) == 1);

    MPI::Comm &ring = world.Create_cart(1, &size, &periodic, false).Clone();
    ring.Set_errhandler(MPI::Comm::Create_errhandler(handler));
    try {
        ring.Send(&rank, 1, integer, size, 0);
    } catch (int code) {
        handled += 10 * (code == MPI::ERR_RANK);
    }
    ring.Set_errhandler(MPI::ERRORS_THROW_EXCEPTIONS);
    try {
        ring.Bcast(&rank, 1, integer, size);
    } catch (MPI::Exception &error) {
        handled += 100 * (error.Get_error_class() == MPI::ERR_ROOT && strstr(error.Get_error_string(), "MPI_Bcast"));
    }
    world.Set_errhandler(MPI::ERRORS_THROW_EXCEPTIONS);
    try {
        MPI::COMM_NULL.Barrier();
    } catch (MPI::Exception &error) {
        handled += 1000 * (error.Get_error_class() == MPI::ERR_COMM);
    }
    assert(handled == 1111);
}

int main() {
    MPI::Init();
    use(MPI::COMM_WORLD, MPI::INT);
    MPI::Finalize();
}
