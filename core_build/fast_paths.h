/* Inline fast paths for the calls that mypyc's code makes most often.
 *
 * This comes after mypyc's own headers, so the macros at the end redirect generated code alone.
 * Each handles the common case, and leaves the rest to the function that it replaces.
 */

#ifdef __clang__
#define RUNS_ONCE __attribute__((optnone))
#else
#define RUNS_ONCE __attribute__((cold, optimize("O0")))
#endif

/* Paths that raise an exception then move out of the way of the rest. */
__attribute__((cold)) __typeof__(CPy_AddTraceback) CPy_AddTraceback;
__attribute__((cold)) __typeof__(CPy_TypeErrorTraceback) CPy_TypeErrorTraceback;

/* Without the global interpreter lock, none of these would be safe. */
#ifndef Py_GIL_DISABLED

/* Each unit holds a copy, and the linker keeps one. */
#define OUT_OF_LINE __attribute__((weak, noinline, visibility("hidden")))

/* mypyc asks this of compiled classes alone. They have one base each, so `tp_base` leads to it. */
static inline int fast_type_check(PyObject *object, PyTypeObject *wanted) {
    for (PyTypeObject *type = Py_TYPE(object); type != wanted; type = type->tp_base) {
        if (type == NULL) return 0;
    }
    return 1;
}

static inline int is_list_index(PyObject *list, CPyTagged index) {
    return CPyTagged_CheckShort(index) && index >> 1 < (size_t)Py_SIZE(list);
}

static inline PyObject *fast_list_borrow(PyObject *list, CPyTagged index) {
    if (likely(is_list_index(list, index))) return PyList_GET_ITEM(list, index >> 1);
    return CPyList_GetItemBorrow(list, index);
}

static inline PyObject *fast_list_get(PyObject *list, CPyTagged index) {
    if (likely(is_list_index(list, index))) return Py_NewRef(PyList_GET_ITEM(list, index >> 1));
    return CPyList_GetItem(list, index);
}

static inline PyObject *fast_list_get_i64(PyObject *list, int64_t index) {
    if (likely((uint64_t)index < (size_t)Py_SIZE(list))) {
        return Py_NewRef(PyList_GET_ITEM(list, index));
    }
    return CPyList_GetItemInt64(list, index);
}

static inline PyObject *fast_list_borrow_i64(PyObject *list, int64_t index) {
    if (likely((uint64_t)index < (size_t)Py_SIZE(list))) return PyList_GET_ITEM(list, index);
    return CPyList_GetItemInt64Borrow(list, index);
}

static inline Py_ssize_t room_in(PyObject *list) {
    return ((PyListObject *)list)->allocated - Py_SIZE(list);
}

static inline int fast_list_append(PyObject *list, PyObject *item) {
    if (unlikely(room_in(list) < 1)) return PyList_Append(list, item);
    Py_SET_SIZE(list, Py_SIZE(list) + 1);
    PyList_SET_ITEM(list, Py_SIZE(list) - 1, Py_NewRef(item));
    return 0;
}

OUT_OF_LINE PyObject *fast_list_extend(PyObject *list, PyObject *items) {
    int is_plain = PyList_CheckExact(items) || PyTuple_CheckExact(items);
    if (!is_plain || room_in(list) < Py_SIZE(items)) return CPyList_Extend(list, items);
    for (Py_ssize_t index = 0, count = Py_SIZE(items); index < count; index++) {
        fast_list_append(list, PySequence_Fast_GET_ITEM(items, index));
    }
    Py_RETURN_NONE;
}

/* The list keeps its room, which a worklist is about to use again. */
static inline PyObject *fast_list_pop(PyObject *list) {
    if (unlikely(Py_SIZE(list) == 0)) return CPyList_PopLast(list);
    PyObject *item = PyList_GET_ITEM(list, Py_SIZE(list) - 1);
    Py_SET_SIZE(list, Py_SIZE(list) - 1);
    return item;
}

/* Ids go into lists and dictionaries all the time. Python shares only the integers up to 256. */
#define SHARED_INTEGERS (1 << 14)
__attribute__((weak, visibility("hidden"))) PyObject *shared_integers[SHARED_INTEGERS];

OUT_OF_LINE PyObject *fast_box(CPyTagged number) {
    if (!CPyTagged_CheckShort(number) || number >> 1 >= SHARED_INTEGERS) {
        return CPyTagged_StealAsObject(number);
    }
    PyObject **slot = &shared_integers[number >> 1];
    if (unlikely(*slot == NULL)) *slot = CPyTagged_StealAsObject(number);
    return Py_NewRef(*slot);
}

static inline PyObject *fast_box_i64(int64_t number) {
    return (uint64_t)number < SHARED_INTEGERS ? fast_box(number << 1) : PyLong_FromLongLong(number);
}

#undef PyObject_TypeCheck
#define PyObject_TypeCheck(object, type) fast_type_check((PyObject *)(object), type)
#define CPy_TypeCheck(object, type) fast_type_check(object, (PyTypeObject *)(type))
#define CPyList_GetItem fast_list_get
#define CPyList_GetItemShort fast_list_get
#define CPyList_GetItemBorrow fast_list_borrow
#define CPyList_GetItemShortBorrow fast_list_borrow
#define CPyList_GetItemInt64 fast_list_get_i64
#define CPyList_GetItemInt64Borrow fast_list_borrow_i64
#define PyList_Append fast_list_append
#define CPyList_Extend fast_list_extend
#define CPyList_PopLast fast_list_pop
#define CPyTagged_StealAsObject fast_box
#define PyLong_FromLongLong fast_box_i64

#endif
