// libmpicxx.so.12. Programs have most of the C++ bindings inline, but take from here the classes' tables of
// virtual functions, the constants, and whatever calls back. abi/table/cxx.txt lists the generated part.
#include <exception>
#include <map>
#include <mutex>
#include <utility>
#include <vector>

@HEADER@

namespace MPI {

static MPI_Status *const IGNORE = reinterpret_cast<MPI_Status *>(1);
static const MPI_Errhandler THROW = 0x54000002;

struct StatusWords {
    int words[5];
    operator MPI_Status *() { return reinterpret_cast<MPI_Status *>(words); }
};

struct Exception {
    int code;
    char text[512];
    explicit Exception(int code) : code(code) {}
    virtual ~Exception() {}
};

struct Datatype;
struct Status;
struct Errhandler;
struct Comm;
struct Intercomm;
struct Intracomm;
struct Cartcomm;
struct Graphcomm;
struct Win;
struct File;

template <class Object> using Copy = int(const Object &, int, void *, void *, void *, bool &);
template <class Object> using Delete = int(Object &, int, void *, void *);
template <class Object> using Handler = void(Object &, int *, ...);
using Reduction = void(const void *, void *, int, const Datatype &);

#define HOLDS(Class, Value) mutable Value value; Class(Value value) : value(value) {} virtual ~Class() {}
#define KEYVALS(Class) static int Create_keyval(Copy<Class> *, Delete<Class> *, void *);
#define HANDLERS(Class) static Errhandler Create_errhandler(Handler<Class> *);

#define Datatype_Get_contents virtual void Get_contents(int, int, int, int *, MPI_Aint *, Datatype *) const;
#define Datatype_Get_name virtual void Get_name(char *, int &) const;
#define Datatype_statics KEYVALS(Datatype) void Unpack(const void *, int, void *, int, int &, const Comm &) const;
#define Op_Init void Init(Reduction *, bool);
#define Grequest_Start Grequest Start(int (*)(void *, Status &), int (*)(void *), int (*)(void *, bool), void *);
#define Comm_Alltoallw virtual void Alltoallw(const void *, const int *, const int *, const Datatype *, \
                                              void *, const int *, const int *, const Datatype *) const;
#define Comm_Clone virtual Comm &Clone() const = 0;
#define Comm_Call_errhandler virtual void Call_errhandler(int) const;
#define Comm_statics KEYVALS(Comm) HANDLERS(Comm) static Intercomm Get_parent(); static Intercomm Join(int);
#define Nullcomm_Clone Comm &Clone() const override;
#define Intercomm_Clone Nullcomm_Clone
#define Intracomm_Clone Nullcomm_Clone
#define Graphcomm_Clone Nullcomm_Clone
#define Cartcomm_Clone Nullcomm_Clone
#define Intracomm_Create_cart virtual Cartcomm Create_cart(int, const int *, const bool *, bool) const;
#define Cartcomm_flags virtual void Get_topo(int, int *, bool *, int *) const; \
                       virtual int Map(int, const int *, const bool *) const;  \
                       virtual Cartcomm Sub(const bool *) const;
#define Win_Call_errhandler Comm_Call_errhandler
#define Win_statics KEYVALS(Win) HANDLERS(Win)
#define File_Call_errhandler Comm_Call_errhandler
#define File_statics HANDLERS(File)

@CLASSES@

Intracomm COMM_WORLD(MPI_COMM_WORLD), COMM_SELF(MPI_COMM_SELF);
extern const Nullcomm COMM_NULL(MPI_COMM_NULL);
extern const Errhandler ERRORS_THROW_EXCEPTIONS(THROW);
extern const Datatype BOOL(MPI_CXX_BOOL), F_COMPLEX(MPI_COMPLEX), F_DOUBLE_COMPLEX(MPI_DOUBLE_COMPLEX),
    COMPLEX(MPI_CXX_FLOAT_COMPLEX), DOUBLE_COMPLEX(MPI_CXX_DOUBLE_COMPLEX),
    LONG_DOUBLE_COMPLEX(MPI_CXX_LONG_DOUBLE_COMPLEX);
extern const int SUCCESS = 0, ERR_LASTCODE = 0x3fffffff, UNDEFINED = -32766, BSEND_OVERHEAD = 96,
    MAX_DATAREP_STRING = 128, MAX_ERROR_STRING = 512, MAX_INFO_KEY = 255, MAX_INFO_VAL = 1024,
    MAX_OBJECT_NAME = 128, MAX_PORT_NAME = 256, MAX_PROCESSOR_NAME = 128;
extern const MPI_Offset DISPLACEMENT_CURRENT = -54278278;
extern const intptr_t BOTTOM = 0, IN_PLACE = -1, ARGV_NULL = 0, ARGVS_NULL = 0;

void MPIR_Call_world_errhand(int code) { COMM_WORLD.Call_errhandler(code); }

template <class Object> static void check(const Object &object, int code) {
    if (code) object.Call_errhandler(code);
}

static void check(int code) { check(COMM_WORLD, code); }

@DEFINITIONS@

void Init() { check(MPI_Init(nullptr, nullptr)); }
void Init(int &argc, char **&argv) { check(MPI_Init(&argc, &argv)); }
double Wtime() { return MPI_Wtime(); }
double Wtick() { return MPI_Wtick(); }
void Pcontrol(int level, ...) { MPI_Pcontrol(level); }

int Init_thread(int &argc, char **&argv, int level) {
    check(MPI_Init_thread(&argc, &argv, level, &level));
    return level;
}

int Init_thread(int level) {
    check(MPI_Init_thread(nullptr, nullptr, level, &level));
    return level;
}

void MPIR_CXX_InitDatatypeNames() {
    static std::once_flag once;
    std::call_once(once, [] {
        BOOL.Type_set_name("MPI::BOOL");
        COMPLEX.Type_set_name("MPI::COMPLEX");
        DOUBLE_COMPLEX.Type_set_name("MPI::DOUBLE_COMPLEX");
        LONG_DOUBLE_COMPLEX.Type_set_name("MPI::LONG_DOUBLE_COMPLEX");
    });
}

void Datatype::Get_name(char *name, int &len) const {
    MPIR_CXX_InitDatatypeNames();
    check(MPI_Type_get_name(value, name, &len));
}

void Datatype::Unpack(const void *in, int size, void *out, int count, int &position, const Comm &comm) const {
    check(comm, MPI_Unpack(in, size, &position, out, count, value, comm.value));
}

static std::vector<int> handles(const Datatype *types, int count) {
    std::vector<int> all;
    for (int n = 0; n < count; n++) all.push_back(types[n].value);
    return all;
}

static std::vector<int> integers(const bool *flags, int count) { return {flags, flags + (count > 0 ? count : 0)}; }

void Datatype::Get_contents(int ints, int addresses, int count, int *to_ints, MPI_Aint *to_addresses, Datatype *types) const {
    auto all = handles(types, count);
    check(MPI_Type_get_contents(value, ints, addresses, count, to_ints, to_addresses, all.data()));
    for (int n = 0; n < count; n++) types[n].value = all[n];
}

void Comm::Alltoallw(const void *out, const int *out_counts, const int *out_places, const Datatype *out_types, void *in,
                     const int *in_counts, const int *in_places, const Datatype *in_types) const {
    int peers = Comm_test_inter() ? Intercomm(value).Comm_remote_size() : Comm_size();
    auto sent = handles(out_types, reinterpret_cast<intptr_t>(out) == IN_PLACE ? 0 : peers), received = handles(in_types, peers);
    check(*this, MPI_Alltoallw(out, out_counts, out_places, sent.data(), in, in_counts, in_places, received.data(), value));
}

// The handle that a call gives through its last argument.
#define MADE(function, ...) [&] { int made = 0; check(function(__VA_ARGS__, &made)); return made; }()
#define MADE_HERE(function, ...) [&] { int made = 0; check(*this, function(value, ##__VA_ARGS__, &made)); return made; }()

Intercomm Comm::Join(int socket) { return MADE(MPI_Comm_join, socket); }
Comm &Nullcomm::Clone() const { return *new Nullcomm(MPI_COMM_NULL); }
Comm &Intercomm::Clone() const { return *new Intercomm(MADE_HERE(MPI_Comm_dup)); }
Comm &Intracomm::Clone() const { return *new Intracomm(MADE_HERE(MPI_Comm_dup)); }
Comm &Graphcomm::Clone() const { return *new Graphcomm(MADE_HERE(MPI_Comm_dup)); }
Comm &Cartcomm::Clone() const { return *new Cartcomm(MADE_HERE(MPI_Comm_dup)); }
Cartcomm Cartcomm::Sub(const bool *kept) const { return MADE_HERE(MPI_Cart_sub, integers(kept, Cartdim_get()).data()); }

Intercomm Comm::Get_parent() {
    MPI_Comm parent = MPI_COMM_NULL;
    check(MPI_Comm_get_parent(&parent));
    return parent;
}

Cartcomm Intracomm::Create_cart(int count, const int *sizes, const bool *periodic, bool reorder) const {
    return MADE_HERE(MPI_Cart_create, count, sizes, integers(periodic, count).data(), reorder);
}

int Cartcomm::Map(int count, const int *sizes, const bool *periodic) const {
    return MADE_HERE(MPI_Cart_map, count, sizes, integers(periodic, count).data());
}

void Cartcomm::Get_topo(int count, int *sizes, bool *periodic, int *coordinates) const {
    std::vector<int> flags(count > 0 ? count : 0);
    check(*this, MPI_Cart_get(value, count, sizes, flags.data(), coordinates));
    for (int n = 0; n < count; n++) periodic[n] = flags[n];
}

// Gives `use` the object for a handle. A communicator has the class that a program may cast it to.
template <class Object, class Use> static int with_object(Object *, intptr_t handle, Use use) {
    Object object(handle);
    return use(object);
}

template <class Use> static int with_object(Comm *, intptr_t handle, Use use) {
    int inter = 0, topology = UNDEFINED;
    if (handle != MPI_COMM_NULL) PMPI_Comm_test_inter(handle, &inter), PMPI_Topo_test(handle, &topology);
    if (inter) return with_object<Intercomm>(nullptr, handle, use);
    if (topology == MPI_CART) return with_object<Cartcomm>(nullptr, handle, use);
    if (topology == MPI_GRAPH) return with_object<Graphcomm>(nullptr, handle, use);
    return with_object<Intracomm>(nullptr, handle, use);
}

namespace {

// It is never freed, since C does not say when a key is gone.
template <class Object> struct Key {
    Copy<Object> *copy;
    Delete<Object> *erase;
    void *state;

    static int on_copy(int handle, int key, void *self, void *in, void *out, int *keep) {
        auto &it = *static_cast<Key *>(self);
        bool flag = false;
        auto call = [&](Object &object) { return it.copy(object, key, it.state, in, out, flag); };
        int code = it.copy ? with_object(static_cast<Object *>(nullptr), handle, call) : 0;
        *keep = flag;
        return code;
    }

    static int on_delete(int handle, int key, void *value, void *self) {
        auto &it = *static_cast<Key *>(self);
        auto call = [&](Object &object) { return it.erase(object, key, value, it.state); };
        return it.erase ? with_object(static_cast<Object *>(nullptr), handle, call) : 0;
    }
};

std::mutex registry;

// The library calls a handler within the failing call. The bindings then pass the code to Call_errhandler, which
// must not call it again, but can throw what it threw.
thread_local int handled_code;
thread_local std::exception_ptr handled_exception;

template <class Object, class Handle, int get(Handle, MPI_Errhandler *), int call_c(Handle, int)> struct Handlers {
    static Handler<Object> *&function(MPI_Errhandler handler) {
        static std::map<MPI_Errhandler, Handler<Object> *> all;
        std::lock_guard<std::mutex> hold(registry);
        return all[handler];
    }

    static MPI_Errhandler of(Handle handle) {
        MPI_Errhandler handler = MPI_ERRHANDLER_NULL;
        get(handle, &handler);
        MPI_Errhandler share = handler;
        if (share != MPI_ERRHANDLER_NULL) PMPI_Errhandler_free(&share);
        return handler;
    }

    static void on_error(Handle *handle, int *code, ...) {
        handled_code = *code;
        handled_exception = nullptr;
        try {
            auto call = [&](Object &object) { return function(of(*handle))(object, code), 0; };
            with_object(static_cast<Object *>(nullptr), *handle, call);
        } catch (...) {
            handled_exception = std::current_exception();
        }
    }

    static void raise(Handle handle, int code) {
        if (std::exchange(handled_code, 0) != code) {
            if (of(handle) == THROW) throw Exception(code);
            handled_exception = nullptr;
            call_c(handle, code);
            handled_code = 0;
        }
        if (handled_exception) std::rethrow_exception(std::exchange(handled_exception, nullptr));
    }
};

using CommHandlers = Handlers<Comm, MPI_Comm, PMPI_Comm_get_errhandler, MPI_Comm_call_errhandler>;
using WinHandlers = Handlers<Win, MPI_Win, PMPI_Win_get_errhandler, MPI_Win_call_errhandler>;
using FileHandlers = Handlers<File, MPI_File, PMPI_File_get_errhandler, MPI_File_call_errhandler>;

// C gives a reduction no state, so each of the program's functions needs one of its own in C.
const int REDUCTIONS = 256;
Reduction *reductions[REDUCTIONS];

void reduce(void *in, void *out, int *count, MPI_Datatype *type, int index) { reductions[index](in, out, *count, *type); }

template <int Index> void reduce(void *in, void *out, int *count, MPI_Datatype *type) { reduce(in, out, count, type, Index); }

template <int... Indices> MPI_User_function *reducer(int index, std::integer_sequence<int, Indices...>) {
    static MPI_User_function *const all[] = {reduce<Indices>...};
    return all[index];
}

template <class Offset> struct Representation {
    int (*read)(void *, Datatype &, int, void *, Offset, void *), (*write)(void *, Datatype &, int, void *, Offset, void *);
    int (*extent)(const Datatype &, long &, void *);
    void *state;

    template <bool Writes> static int convert(void *memory, int handle, int count, void *stored, MPI_Offset position, void *self) {
        auto &it = *static_cast<Representation *>(self);
        Datatype type(handle);
        return (Writes ? it.write : it.read)(memory, type, count, stored, position, it.state);
    }

    static int on_extent(int handle, MPI_Aint *extent, void *self) {
        auto &it = *static_cast<Representation *>(self);
        return it.extent(handle, *extent, it.state);
    }

    void add(const char *name) {
        check(MPI_Register_datarep(name, read ? convert<false> : nullptr, write ? convert<true> : nullptr, on_extent, this));
    }
};

}  // namespace

#define DEFINE_KEYVALS(Class, function) \
    int Class::Create_keyval(Copy<Class> *copy, Delete<Class> *erase, void *state) { \
        int key = MPI_KEYVAL_INVALID; \
        check(function(Key<Class>::on_copy, Key<Class>::on_delete, &key, new Key<Class>{copy, erase, state})); \
        return key; \
    }
DEFINE_KEYVALS(Comm, MPI_Comm_create_keyval)
DEFINE_KEYVALS(Datatype, MPI_Type_create_keyval)
DEFINE_KEYVALS(Win, MPI_Win_create_keyval)

// The error of a null communicator or window is the world's. The null file has a handler of its own.
static void raise(const Comm &comm, int code) {
    CommHandlers::raise(comm.value == MPI_COMM_NULL ? MPI_COMM_WORLD : comm.value, code);
}
static void raise(const Win &win, int code) {
    win.value == MPI_WIN_NULL ? raise(COMM_WORLD, code) : WinHandlers::raise(win.value, code);
}
static void raise(const File &file, int code) { FileHandlers::raise(file.value, code); }

#define DEFINE_HANDLERS(Class) \
    void Class::Call_errhandler(int code) const { raise(*this, code); } \
    Errhandler Class::Create_errhandler(Handler<Class> *given) { \
        MPI_Errhandler handler = MADE(MPI_##Class##_create_errhandler, Class##Handlers::on_error); \
        Class##Handlers::function(handler) = given; \
        return handler; \
    }
DEFINE_HANDLERS(Comm)
DEFINE_HANDLERS(Win)
DEFINE_HANDLERS(File)

// Builds of MPICH differ in the name of the offset's type.
#define DEFINE_REPRESENTATIONS(Offset) \
    void Register_datarep(const char *name, decltype(Representation<Offset>::read) read, decltype(read) write, \
                          int (*extent)(const Datatype &, long &, void *), void *state) { \
        (new Representation<Offset>{read, write, extent, state})->add(name); \
    }
DEFINE_REPRESENTATIONS(long)
DEFINE_REPRESENTATIONS(long long)

void Op::Init(Reduction *function, bool commutes) {
    int index = 0;
    {
        std::lock_guard<std::mutex> hold(registry);
        while (index < REDUCTIONS && reductions[index] && reductions[index] != function) index++;
        if (index < REDUCTIONS) reductions[index] = function;
    }
    if (index < REDUCTIONS) {
        value = MADE(MPI_Op_create, reducer(index, std::make_integer_sequence<int, REDUCTIONS>()), commutes);
        return;
    }
    int code = Add_error_code(MPI_ERR_OP);
    Add_error_string(code, "MPI::Op::Init takes 256 different functions at most; use MPI_Op_create");
    check(code);
}

Grequest Grequest::Start(int (*query)(void *, Status &), int (*release)(void *), int (*cancel)(void *, bool), void *state) {
    struct Callbacks {
        int (*query)(void *, Status &), (*release)(void *), (*cancel)(void *, bool);
        void *state;
    };
    auto on_query = [](void *self, MPI_Status *status) {
        auto &it = *static_cast<Callbacks *>(self);
        auto &words = *reinterpret_cast<StatusWords *>(status);
        Status object(words);
        int code = it.query(it.state, object);
        words = object.value;
        return code;
    };
    auto on_free = [](void *self) {
        Callbacks it = *static_cast<Callbacks *>(self);
        delete static_cast<Callbacks *>(self);
        return it.release(it.state);
    };
    auto on_cancel = [](void *self, int complete) {
        auto &it = *static_cast<Callbacks *>(self);
        return it.cancel(it.state, complete);
    };
    return value = MADE(MPI_Grequest_start, on_query, on_free, on_cancel, new Callbacks{query, release, cancel, state});
}

}  // namespace MPI
