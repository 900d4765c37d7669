/* Access tokens by OAuth2's client credentials grant (RFC 6749, section 4.4). Any thread.
 *
 * The client's secret goes to the token endpoint and nowhere else, and no error repeats it. */
#pragma once

#include "fs/service/remote/http.h"

struct bfs_oauth_options {
    const char *url; /* of the token endpoint */
    const char
        *credential_file; /* an absolute path, read for each new token: ID:SECRET or SECRET */
    const char *scope;
};

struct bfs_oauth;

/* Copies the options and checks them, and sends nothing. Borrows http. */
int bfs_oauth_create(struct bfs_http *http, const struct bfs_oauth_options *options,
                     struct bfs_oauth **out, struct bfs_err *err);
/* Sets *token to one that is not about to expire, and terminates it. *token comes in empty, or
 * holding a token that a server has just refused, which is then replaced. */
int bfs_oauth_token(struct bfs_oauth *oauth, struct bfs_buffer *token, struct bfs_err *err);
/* Accepts NULL. */
void bfs_oauth_free(struct bfs_oauth *oauth);
