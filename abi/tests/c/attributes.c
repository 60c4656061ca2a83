/* Attributes of communicators and datatypes. ranks: 1 2 5 */
#include <stdint.h>

#include "check.h"

static intptr_t deleted[16];
static int deletions, refusal;

static int copy_next(MPI_Comm comm, int key, void *state, void *in, void *out, int *keep) {
    (void)comm, (void)key, (void)state;
    *(char **)out = (char *)in + 1;
    *keep = 1;
    return refusal;
}

static int note(MPI_Comm comm, int key, void *value, void *state) {
    void *still;
    int found;
    OK(MPI_Comm_get_attr(comm, key, &still, &found));
    CHECK(found && still == value && state == deleted);
    if (!refusal)
        deleted[deletions++] = (intptr_t)value;
    return refusal;
}

static int note_type(MPI_Datatype type, int key, void *value, void *state) {
    (void)type, (void)key, (void)state;
    deleted[deletions++] = (intptr_t)value;
    return MPI_SUCCESS;
}

/* The attribute's value, or 0. */
static intptr_t value_on(MPI_Comm comm, int key) {
    void *value;
    int found;
    OK(MPI_Comm_get_attr(comm, key, &value, &found));
    return found ? (intptr_t)value : 0;
}

static void copies_and_deletions(void) {
    MPI_Comm parent, child, failed;
    MPI_Request request;
    int counting, private, saved;
    OK(MPI_Comm_create_keyval(copy_next, note, &counting, deleted));
    OK(MPI_Keyval_create(MPI_NULL_COPY_FN, MPI_NULL_DELETE_FN, &private, NULL));
    OK(MPI_Comm_dup(MPI_COMM_WORLD, &parent));
    OK(MPI_Attr_put(parent, private, (void *)5));
    OK(MPI_Comm_set_attr(parent, counting, (void *)10));

    /* The copy is made in the call, not when the request completes. */
    OK(MPI_Comm_idup(parent, &child, &request));
    OK(MPI_Comm_set_attr(parent, counting, (void *)20));
    OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
    CHECK(value_on(child, counting) == 11 && !value_on(child, private) && deletions == 1 && deleted[0] == 10);
    CHECK(*(int *)value_on(child, MPI_TAG_UB) >= 1 << 30);

    refusal = MPI_ERR_OTHER;
    FAILS(MPI_Comm_dup(parent, &failed), MPI_ERR_OTHER);
    FAILS(MPI_Comm_free(&child), MPI_ERR_OTHER);
    CHECK(failed == MPI_COMM_NULL && value_on(child, counting) == 11);
    refusal = MPI_SUCCESS;

    /* A freed key lasts as long as its attributes. */
    saved = counting;
    OK(MPI_Comm_free_keyval(&counting));
    OK(MPI_Comm_free(&child));
    OK(MPI_Comm_delete_attr(parent, saved));
    CHECK(counting == MPI_KEYVAL_INVALID && deletions == 3 && deleted[1] == 11 && deleted[2] == 20);
    FAILS(MPI_Comm_set_attr(parent, saved, NULL), MPI_ERR_KEYVAL);
    FAILS(MPI_Comm_set_attr(parent, MPI_TAG_UB, NULL), MPI_ERR_KEYVAL);
    FAILS(MPI_Type_set_attr(MPI_INT, private, NULL), MPI_ERR_KEYVAL);
    OK(MPI_Keyval_free(&private));
    OK(MPI_Comm_free(&parent));
}

static void datatypes(void) {
    MPI_Datatype copy;
    void *value;
    int key, found;
    deletions = 0;
    OK(MPI_Type_create_keyval(MPI_TYPE_DUP_FN, note_type, &key, NULL));
    OK(MPI_Type_set_attr(MPI_INT, key, (void *)7));
    OK(MPI_Type_dup(MPI_INT, &copy));
    OK(MPI_Type_get_attr(copy, key, &value, &found));
    CHECK(found && value == (void *)7);
    OK(MPI_Type_free(&copy));
    OK(MPI_Type_delete_attr(MPI_INT, key));
    CHECK(deletions == 2);
    OK(MPI_Type_free_keyval(&key));
}

int main(void) {
    start(MPI_THREAD_SINGLE);
    return_errors();
    copies_and_deletions();
    datatypes();

    /* MPI_Finalize deletes those of MPI_COMM_SELF, newest first, while MPI still works. */
    deletions = 0;
    for (intptr_t value = 1; value <= 3; value++) {
        int key;
        OK(MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, note, &key, deleted));
        OK(MPI_Comm_set_attr(MPI_COMM_SELF, key, (void *)value));
        OK(MPI_Comm_free_keyval(&key));
    }
    int status = MPI_Finalize();
    CHECK(deletions == 3 && deleted[0] == 3 && deleted[2] == 1);
    return status;
}
