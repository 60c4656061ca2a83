/* libmpi.so.12: MPICH's names for the entry points in libmpi_abi.so.1, and the data that its programs link to.
 * It has the Fortran names too, so that the loader finds them here first however late libmpifort is asked for. */
.section .note.GNU-stack, "", %progbits

/* One jump under several names, any of which a profiling tool may define. */
.macro function target, names:vararg
    .text
    .p2align 3
    .irp name, \names
        .globl \name
        .type \name, %function
        .size \name, 2f - 1f
        \name:
    .endr
1:
#ifdef __x86_64__
    jmp *\target@GOTPCREL(%rip)
#else
    b \target
#endif
2:
.endm

/* A variable. A program may keep it in a copy of its own, so its size is part of the ABI. */
.macro variable name, size, value:vararg
    .data
    .p2align 4
    .globl \name
    .type \name, %object
    .size \name, \size
\name:
    \value
.endm

.macro pointer name, value
    variable \name, 8, .quad \value
.endm

.macro sentinel name, size
    variable \name, \size, .zero \size
.endm

.macro handle name, value
    variable __mpi_f08_compile_constants_MOD_\name, 4, .long \value
.endm

/* gfortran's description of a derived type: a hash, a size, no parent, a default value and how to copy it. */
.macro class module, name, size
    sentinel __\module\()_MOD___def_init_\module\()_Mpi_\name, \size
    function headway_mpich_copy_\size __\module\()_MOD___copy_\module\()_Mpi_\name
    variable __\module\()_MOD___vtab_\module\()_Mpi_\name, 56, .quad \@, \size, 0
    .quad __\module\()_MOD___def_init_\module\()_Mpi_\name, headway_mpich_copy_\size, 0, 0
.endm

.macro handle_type name
    class mpi_constants, \name, 4
    class mpi_f08_types, \name, 4
    function mpi_\name\()_eq_ __mpi_constants_MOD_\name\()eq __mpi_f08_types_MOD_mpi_\name\()_eq
    function mpi_\name\()_eq_ __mpi_f08_types_MOD_mpi_\name\()_f08_eq_f __mpi_f08_types_MOD_mpi_\name\()_f_eq_f08
    function mpi_\name\()_ne_ __mpi_constants_MOD_\name\()neq __mpi_f08_types_MOD_mpi_\name\()_neq
    function mpi_\name\()_ne_ __mpi_f08_types_MOD_mpi_\name\()_f08_neq_f __mpi_f08_types_MOD_mpi_\name\()_f_neq_f08
.endm

/* The forms of MPI_Sizeof that give this size: in `mpi`, for a scalar and an array, and in `mpi_f08`. */
.macro sizeof_pair size, stem
    function headway_mpich_sizeof_\size \stem \stem\()v
.endm
.macro sizeof size, names:vararg
    .irp name, \names
        sizeof_pair \size, __mpi_sizeofs_MOD_mpi_sizeof_\name
    .endr
.endm
.macro sizeof_f08 size, names:vararg
    .irp name, \names
        function headway_mpich_sizeof_\size __mpi_f08_types_MOD_mpi_sizeof_\name
    .endr
.endm
sizeof 1, ch, ch1, i1
sizeof 2, i2
sizeof 4, i, i4, l, l4, r, r4
sizeof 8, cx, cx8, d, i8, r8
sizeof 16, cx16
sizeof_f08 1, character, xint8
sizeof_f08 2, xint16
sizeof_f08 4, logical, xint32, xreal32
sizeof_f08 8, xint64, xreal64, xcomplex32
sizeof_f08 16, xreal128, xcomplex64
sizeof_f08 32, xcomplex128

class mpi_constants, status, 20
class mpi_f08_types, status, 20
.irp way, c2f08, f082c, f082f, f2f08
    function headway_mpich_convert_status __mpi_f08_types_MOD_mpi_status_\way __mpi_f08_types_MOD_pmpi_status_\way
.endr
function headway_mpich_assign_status __mpi_f08_types_MOD_mpi_status_f08_assign_c __mpi_f08_types_MOD_mpi_status_c_assign_f08

function headway_mpich_duplicate MPIR_Dup_fn
/* These do nothing. */
function mpi_f_sync_reg_ mpi_f_sync_reg mpi_f_sync_reg__ MPI_F_SYNC_REG mpi_f_sync_reg_f08ts_ mpirinitf_
function mpi_f_sync_reg_ pmpi_f_sync_reg pmpi_f_sync_reg_ pmpi_f_sync_reg__ PMPI_F_SYNC_REG pmpir_f_sync_reg_f08ts_

/* These are variables in MPICH's header, so they can have the standard ABI's values. */
pointer MPI_UNWEIGHTED, 10
pointer MPI_WEIGHTS_EMPTY, 11
pointer MPIR_C_MPI_UNWEIGHTED, 10
pointer MPIR_C_MPI_WEIGHTS_EMPTY, 11
pointer MPI_T_PVAR_ALL_HANDLES, 1

/* The common blocks of mpif.h and the variables of mpi_f08, which abi/src/mpich/fortran.rs recognises. */
sentinel mpipriv1_, 28
sentinel mpipriv2_, 24
sentinel mpiprivc_, 2
sentinel mpifcmb5_, 4
sentinel mpifcmb9_, 4
sentinel mpifcmba_, 4
sentinel MPIR_F08_MPI_BOTTOM, 4
sentinel MPIR_F08_MPI_IN_PLACE, 4
sentinel MPIR_F08_MPI_STATUS_IGNORE_OBJ, 20
sentinel MPIR_F08_MPI_STATUSES_IGNORE_OBJ, 20
.irp name, argv_null, argvs_null
    sentinel __mpi_f08_link_constants_MOD_mpi_\name, 1
.endr
.irp name, buffer_automatic, errcodes_ignore, unweighted, weights_empty
    sentinel __mpi_f08_link_constants_MOD_mpi_\name, 4
.endr

/* Their addresses, for C code that stands between Fortran and the library. */
pointer MPI_F_STATUS_IGNORE, mpipriv1_+8
pointer MPI_F_STATUSES_IGNORE, mpipriv2_
pointer MPI_F_ERRCODES_IGNORE, mpipriv2_+20
pointer MPI_F_ARGVS_NULL, mpiprivc_
pointer MPI_F_ARGV_NULL, mpiprivc_+1
pointer MPIR_F_MPI_BOTTOM, mpipriv1_
pointer MPIR_F_MPI_IN_PLACE, mpipriv1_+4
pointer MPIR_F_MPI_UNWEIGHTED, mpifcmb5_
pointer MPIR_F_MPI_WEIGHTS_EMPTY, mpifcmb9_
pointer MPIR_F_MPI_BUFFER_AUTOMATIC, mpifcmba_
pointer MPI_F08_STATUS_IGNORE, MPIR_F08_MPI_STATUS_IGNORE_OBJ
pointer MPI_F08_STATUSES_IGNORE, MPIR_F08_MPI_STATUSES_IGNORE_OBJ
sentinel MPIR_F_NeedInit, 4

@GENERATED@
