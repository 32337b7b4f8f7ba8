#include "client/lanes.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* UCX 1.13 names an endpoint's transports only in text, such as "lane[0]:  2:tcp/lo.0 md[1]". */
lanes_t lanes_of(ucp_ep_h endpoint)
{
    lanes_t lanes = {""};
    char *text;
    size_t length;
    FILE *stream = open_memstream(&text, &length);
    if (stream == NULL) {
        return lanes;
    }
    ucp_ep_print_info(endpoint, stream);
    fclose(stream);
    for (const char *at = text; (at = strstr(at, " lane[")) != NULL; at++) {
        char name[64];
        if (sscanf(at, " lane[%*d]: %*d:%63[^. ]", name) == 1) {
            size_t used = strlen(lanes.names);
            snprintf(lanes.names + used, sizeof lanes.names - used, " %s", name);
        }
    }
    free(text);
    return lanes;
}
