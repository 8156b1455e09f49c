#include <stdio.h>

#include "shaders.h"

int main(void)
{
    /* `code` and `size` are what vkCreateShaderModule takes. */
    const shaders_module *found = shaders_find("surface_fog_2.frag.spv");
    if (!found)
        return 1;
    printf("%d modules; %s has %zu bytes\n", shaders_count, found->name, found->size);
    return 0;
}
