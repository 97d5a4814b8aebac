/* Compiles only while the headers still declare all of declarations.def. They may have gained fields at the end of a
 * struct, values at the end of an enum, and anything new. */
#include <baton/baton.h>

#define HAS_TYPE(thing, ...) __builtin_types_compatible_p(__typeof__(thing), __VA_ARGS__)

/* The first reading makes a twin of each struct, as it was released. */
#define STRUCT(name, fields)                                                                                           \
    struct released_##name {                                                                                           \
        fields                                                                                                         \
    };
#define FIELD(name, ...) __typeof__(__VA_ARGS__) name;
#define VALUE(name, value) _Static_assert((name) == (value), #name " has another value");
#define FUNCTION(name, ...) _Static_assert(HAS_TYPE(name, __VA_ARGS__), #name " has another type");
#define END_OF(type, field) (offsetof(type, field) + sizeof(((type *)0)->field))
#define APPENDED(type, before, field, ...)                                                                             \
    _Static_assert(HAS_TYPE(((type *)0)->field, __VA_ARGS__) &&                                                        \
                       offsetof(type, field) - END_OF(type, before) < _Alignof(__VA_ARGS__),                           \
                   #field " has moved, or has another type");
#include "declarations.def"

/* The second compares the two, field by field. */
#undef STRUCT
#undef FIELD
#define STRUCT(name, fields)                                                                                           \
    __attribute__((unused)) static void compare_##name(void) {                                                         \
        typedef name now;                                                                                              \
        typedef struct released_##name then;                                                                           \
        fields                                                                                                         \
    }
#define FIELD(name, ...)                                                                                               \
    _Static_assert(offsetof(now, name) == offsetof(then, name) && HAS_TYPE(((now *)0)->name, __VA_ARGS__),             \
                   #name " has moved, or has another type");
#include "declarations.def"
