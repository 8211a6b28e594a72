#include "unit.h"

#include "base/file.h"
#include "proto/stage.pb-c.h"
#include "runtime/transport.h"

#include <semaphore.h>

static char folder[] = "/tmp/sidestream-transport-XXXXXX";
static sc_endpoint endpoint;
static sem_t gate;

static bool handle(void *context, const char *method, sc_bytes message, sc_bytes body, sc_reply *reply,
                   sc_error *err) {
    (void)context, (void)body;
    if (strcmp(method, "refuse") == 0)
        return sc_refuse(err, "a bad file");
    if (strcmp(method, "wait") == 0)
        sem_wait(&gate);
    if (strcmp(method, "release") == 0)
        sem_post(&gate);
    reply->message = (sc_bytes){sc_copy(message.data, message.size), message.size};
    reply->body = (sc_bytes){memset(sc_alloc(1 << 20, 1), 7, 1 << 20), 1 << 20};
    return true;
}

static sc_call *start(const char *method) {
    Sc__Name request = SC__NAME__INIT;
    request.name = (char *)method;
    return sc_call_start(&endpoint, method, &request);
}

static void finish(sc_call *call, const char *method) {
    sc_error err;
    SC_MESSAGE Sc__Name *reply = sc_call_reply(call, &sc__name__descriptor, &err);
    assert_ok(reply, err);
    assert_string_equal(reply->name, method);
    assert_int_equal(sc_call_body(call).size, 1 << 20);
    assert_int_equal(sc_call_body(call).data[12345], 7);
    sc_call_free(call);
}

static void a_call_made_before_the_server_starts_is_answered(void **state) {
    (void)state;
    sc_call *call = start("early");
    assert_false(sc_call_wait(call, 0.25)); /* past the first probe */
    sc_error err;
    assert_ok(sc_serve(&endpoint, handle, NULL, &err), err);
    finish(call, "early");
}

static void a_waiting_handler_starves_no_other(void **state) {
    (void)state;
    sc_call *waiting[20];
    for (size_t i = 0; i < SC_COUNT(waiting); i++)
        waiting[i] = start("wait");
    assert_false(sc_call_wait(waiting[0], 0.25));
    for (size_t i = 0; i < SC_COUNT(waiting); i++)
        finish(start("release"), "release");
    for (size_t i = 0; i < SC_COUNT(waiting); i++)
        finish(waiting[i], "wait"); /* had a probe repeated a call, one of these would never be released */
}

static void an_abandoned_call_leaves_no_answer_for_the_next(void **state) {
    (void)state;
    for (int round = 0; round < 20; round++) {
        sc_call_free(start("abandoned"));
        finish(start("wanted"), "wanted");
    }
}

static void an_error_arrives_with_its_kind(void **state) {
    (void)state;
    sc_error err;
    assert_refused(sc_call_once(&endpoint, "refuse", NULL, &sc__name__descriptor, &err), err, "a bad file");
    assert_int_equal(err.kind, SC_ERROR_INPUT);
}

int main(void) {
    endpoint.address = sc_format("ipc://%s/socket", mkdtemp(folder));
    sem_init(&gate, 0, 0);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_call_made_before_the_server_starts_is_answered),
        cmocka_unit_test(a_waiting_handler_starves_no_other),
        cmocka_unit_test(an_abandoned_call_leaves_no_answer_for_the_next),
        cmocka_unit_test(an_error_arrives_with_its_kind),
    };
    int failed = cmocka_run_group_tests(tests, NULL, NULL);
    sc_error err;
    sc_path_remove(folder, &err);
    return failed;
}
