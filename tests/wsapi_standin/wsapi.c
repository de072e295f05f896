/* A stand-in for the vendor's wsapi library. The unit behind it is an emulated WaveShaper on loopback.
 *
 * Its .wsconfig is one line of text: serial, start THz, stop THz, ports, the emulator's TCP port, timeout ms.
 */
#include <arpa/inet.h>
#include <netinet/tcp.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <unistd.h>

#ifndef MSG_NOSIGNAL
#define MSG_NOSIGNAL 0
#endif

enum { ERROR = -1, BUSY = -16, OPENFAILED = -35, NOT_FOUND = -38, CMD_ERROR = -39, DUPLICATE_NAME = -41 };
enum { UNITS = 16 };

typedef struct {
    char name[64], serial[32];
    float start_thz, stop_thz;
    int ports, tcp_port, timeout_ms;
} Unit;

static Unit units[UNITS];
static atomic_int loading;

static Unit *find(const char *name) {
    for (Unit *unit = units; unit < units + UNITS; unit++)
        if (!strcmp(unit->name, name)) return unit;
    return NULL;
}

/* One HTTP exchange. Gives what follows `key` in a whole JSON reply, or NULL. */
static char *ask(Unit *unit, const char *request, const char *body, const char *key, char reply[static 2048]) {
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_port = htons(unit->tcp_port)};
    struct timeval timeout = {unit->timeout_ms / 1000, unit->timeout_ms % 1000 * 1000};
    int connection = socket(AF_INET, SOCK_STREAM, 0), on = 1, length = 0, got;
    address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    setsockopt(connection, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout);
    setsockopt(connection, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    if (!connect(connection, (struct sockaddr *)&address, sizeof address)) {
        const char *form = "%s HTTP/1.0\r\nContent-Length: %zu\r\n\r\n";
        send(connection, reply, sprintf(reply, form, request, strlen(body)), MSG_NOSIGNAL);
        send(connection, body, strlen(body), MSG_NOSIGNAL);
        while ((got = recv(connection, reply + length, 2047 - length, 0)) > 0) length += got;
    }
    close(connection);
    reply[length] = 0;
    char *found = length && reply[length - 1] == '}' ? strstr(reply, key) : NULL;
    return found ? found + strlen(key) : NULL;
}

int ws_create_waveshaper(char *name, const char *wsconfig) {
    if (find(name)) return DUPLICATE_NAME;
    Unit *unit = find("");
    FILE *file = unit ? fopen(wsconfig, "r") : NULL;
    if (!file) return ERROR;
    int fields = fscanf(file, "%31s %f %f %d %d %d", unit->serial, &unit->start_thz, &unit->stop_thz,
                        &unit->ports, &unit->tcp_port, &unit->timeout_ms);
    fclose(file);
    if (fields != 6) return ERROR;
    snprintf(unit->name, sizeof unit->name, "%s", name);
    return 0;
}

int ws_delete_waveshaper(const char *name) {
    Unit *unit = find(name);
    return unit ? unit->name[0] = 0 : NOT_FOUND;
}

int ws_read_sno(const char *name, char *serial, int size) {
    char reply[2048], *value;
    Unit *unit = find(name);
    if (!unit) return NOT_FOUND;
    if (!(value = ask(unit, "GET /waveshaper/devinfo", "", "\"sno\": \"", reply))) return CMD_ERROR;
    snprintf(serial, size, "%.*s", (int)strcspn(value, "\""), value);
    return 0;
}

int ws_open_waveshaper(const char *name) {
    char serial[32];
    int code = ws_read_sno(name, serial, sizeof serial);
    return code == CMD_ERROR ? OPENFAILED : code;
}

int ws_get_sno(const char *name, char *serial, int size) {
    Unit *unit = find(name);
    if (!unit) return NOT_FOUND;
    snprintf(serial, size, "%s", unit->serial);
    return 0;
}

int ws_get_frequencyrange(const char *name, float *start_thz, float *stop_thz) {
    Unit *unit = find(name);
    if (!unit) return NOT_FOUND;
    *start_thz = unit->start_thz, *stop_thz = unit->stop_thz;
    return 0;
}

int ws_get_portcount(const char *name, int *ports) {
    Unit *unit = find(name);
    if (!unit) return NOT_FOUND;
    *ports = unit->ports;
    return 0;
}

/* Refuses to be entered by two threads at once. */
int ws_load_profile(const char *name, const char *wsp) {
    Unit *unit = find(name);
    if (!unit) return NOT_FOUND;
    if (atomic_exchange(&loading, 1)) return BUSY;
    char reply[2048], *body = malloc(2 * strlen(wsp) + 64);
    char *end = stpcpy(body, "{\"type\": \"wsp\", \"wsp\": \"");
    for (; *wsp; wsp++) {
        if (*wsp == '\t' || *wsp == '\n') end = stpcpy(end, *wsp == '\t' ? "\\t" : "\\n");
        else *end++ = *wsp;
    }
    strcpy(end, "\"}");
    char *code = ask(unit, "POST /waveshaper/loadprofile", body, "\"rc\": ", reply);
    free(body);
    loading = 0;
    return code ? atoi(code) : CMD_ERROR;
}

const char *ws_get_result_description(int code) {
    return code == OPENFAILED ? "open failed" : code == BUSY ? "busy" : "error";
}

const char *ws_get_version(void) { return "stand-in"; }
