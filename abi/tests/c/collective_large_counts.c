/* Every collective's large-count functions.
 * ranks: 3 */
#define LARGE
#include "collective_forms.c"
