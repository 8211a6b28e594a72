#include "unit.h"

#include "model/mlp.h"
#include "model/mlp_pass.h"

enum { WIDEST = 2100 };

static sc_mlp *random_network(sc_mlp_shape shape) {
    sc_mlp *network = sc_mlp_new(&shape);
    sc_random random = {.seed = 1};
    float *values = network->values;
    for (size_t l = 0; l <= shape.hidden_count; l++) {
        const sc_mlp_layer *layer = &network->layers[l];
        for (size_t unit = 0; unit < layer->units; unit++) {
            for (size_t i = 0; i <= layer->inputs; i++)
                values[layer->weights + unit * layer->stride + i] =
                    sc_random_normal(&random) / sqrt(layer->inputs);
            if (l == shape.hidden_count)
                continue;
            values[layer->gain + unit] = 0.5 + sc_random_unit(&random);
            values[layer->variance + unit] = 0.5 + sc_random_unit(&random);
            values[layer->shift + unit] = sc_random_unit(&random) - 0.5;
            values[layer->mean + unit] = sc_random_unit(&random);
        }
    }
    for (size_t i = 0; i < shape.inputs; i++) {
        network->centre[i] = sc_random_unit(&random);
        values[network->scale + i] = 0.5 + sc_random_unit(&random);
    }
    for (size_t label = 0; label < shape.classes; label++)
        values[network->log_prior + label] = -1 - sc_random_unit(&random);
    return network;
}

/* Samples 0 and 1 hold a mask and the masked label, so no mean depends on the label. */
static sc_mlp_examples masked_examples(size_t rows, size_t cols, size_t classes, uint64_t seed) {
    sc_random random = {.seed = seed};
    double *samples = SC_NEW(double, rows *cols);
    uint8_t *labels = SC_NEW(uint8_t, rows);
    for (size_t row = 0; row < rows; row++) {
        size_t mask = sc_random_below(&random, classes);
        labels[row] = sc_random_below(&random, classes);
        for (size_t i = 0; i < cols; i++)
            samples[row * cols + i] = sc_random_normal(&random) * (i < 2 ? 0.1 : 1);
        samples[row * cols] += (double)mask;
        samples[row * cols + 1] += (double)((mask + labels[row]) % classes);
    }
    return (sc_mlp_examples){{samples, SC_F64, rows, cols, cols * sizeof(double)}, labels};
}

static void free_examples(sc_mlp_examples examples) {
    free((void *)examples.rows.data);
    free((void *)examples.labels);
}

static void textbook_norm(const sc_mlp_layer *layer, const double *values, bool training, double *x,
                          size_t rows) {
    for (size_t unit = 0; unit < layer->units; unit++) {
        double mean = 0, variance = 0;
        for (size_t row = 0; row < rows; row++)
            mean += (x[row * WIDEST + unit] = fmax(x[row * WIDEST + unit], 0)) / (double)rows;
        for (size_t row = 0; row < rows; row++)
            variance += pow(x[row * WIDEST + unit] - mean, 2) / (double)rows;
        mean = training ? mean : values[layer->mean + unit];
        variance = training ? variance : values[layer->variance + unit];
        for (size_t row = 0; row < rows; row++)
            x[row * WIDEST + unit] =
                (x[row * WIDEST + unit] - mean) / sqrt(variance + 1e-5) * values[layer->gain + unit] +
                values[layer->shift + unit];
    }
}

/* The mean cross-entropy, in double precision. */
static double textbook_loss(const sc_mlp *network, const double *values, sc_mlp_examples examples,
                            bool training) {
    static double x[70 * WIDEST], sums[WIDEST];
    size_t rows = examples.rows.rows;
    for (size_t row = 0; row < rows; row++)
        for (size_t i = 0; i < network->shape.inputs; i++)
            x[row * WIDEST + i] =
                (*(const double *)sc_samples_at(examples.rows, row, i) - network->centre[i]) *
                values[network->scale + i];
    for (size_t l = 0; l <= network->shape.hidden_count; l++) {
        const sc_mlp_layer *layer = &network->layers[l];
        for (size_t row = 0; row < rows; row++) {
            for (size_t unit = 0; unit < layer->units; unit++) {
                const double *weights = values + layer->weights + unit * layer->stride;
                sums[unit] = weights[layer->inputs];
                for (size_t i = 0; i < layer->inputs; i++)
                    sums[unit] += weights[i] * x[row * WIDEST + i];
            }
            memcpy(x + row * WIDEST, sums, layer->units * sizeof *sums);
        }
        if (l < network->shape.hidden_count)
            textbook_norm(layer, values, training, x, rows);
    }
    double loss = 0;
    for (size_t row = 0; row < rows; row++) {
        double total = 0;
        for (size_t label = 0; label < network->shape.classes; label++)
            total += exp(x[row * WIDEST + label]);
        loss += (log(total) - x[row * WIDEST + examples.labels[row]]) / (double)rows;
    }
    return loss;
}

static double *widened(const sc_mlp *network) {
    double *values = SC_NEW(double, network->size);
    sc_to_f64(network->values, SC_F32, network->size, values);
    return values;
}

static void add_optimiser(sc_mlp *network) {
    network->values = sc_resize(network->values, 3 * network->size, sizeof(float));
    for (size_t i = network->size; i < 3 * network->size; i++)
        network->values[i] = 1e-6f;
}

/* Under huge averages, a step is the gradient times the rate. Takes it back again, and returns the summed
 * loss. */
static double find_gradient(sc_mlp *network, sc_mlp_pass *pass, const uint8_t *labels, float *gradient) {
    const float rate = 1024;
    size_t size = network->size;
    SC_SCOPED float *before = sc_copy(network->values, 3 * size * sizeof *before);
    for (size_t i = size; i < 3 * size; i++)
        network->values[i] = i < 2 * size ? 1e8f : 0.9e8f;
    double loss = sc_mlp_pass_learn(pass, labels, network->values, (sc_mlp_optimiser){size, rate});
    for (size_t i = 0; i < network->trained; i++)
        gradient[i] = (before[i] - network->values[i]) / rate;
    memcpy(network->values, before, 3 * size * sizeof *before);
    return loss;
}

static void check_gradient(sc_mlp_shape shape, size_t rows, size_t every) {
    sc_mlp *network = random_network(shape);
    sc_mlp_examples examples = masked_examples(rows, shape.inputs, shape.classes, 2);
    SC_SCOPED double *values = widened(network), *want = SC_NEW(double, network->trained);
    add_optimiser(network);
    double loss = textbook_loss(network, values, examples, true), step = 1e-7;
    for (size_t i = 0; i < network->trained; i += every) {
        values[i] += step;
        want[i] = (textbook_loss(network, values, examples, true) - loss) / step;
        values[i] = network->values[i];
    }
    FOR_EACH_ISA() {
        SC_SCOPED float *got = SC_NEW(float, network->trained);
        sc_mlp_pass *pass = sc_mlp_pass_new(network, 70);
        for (int repeat = 0; repeat < 2; repeat++) { /* the second sees what the first left behind */
            sc_mlp_pass_load(pass, examples.rows, NULL, rows);
            assert_near(find_gradient(network, pass, examples.labels, got) / (double)rows, loss, 1e-5);
            for (size_t i = 0; i < network->trained; i += every)
                assert_near(got[i], want[i], 1e-5 + 5e-4 * fabs(want[i])); /* a 12-bit root */
        }
        sc_mlp_pass_free(pass);
    }
    free_examples(examples);
    sc_mlp_free(network);
}

static void gradients_pass_a_numerical_check(void **state) {
    (void)state;
    check_gradient((sc_mlp_shape){7, 9, 2, {16, 14}}, 37, 1);
    check_gradient((sc_mlp_shape){5, 3, 0}, 2, 1);
    check_gradient((sc_mlp_shape){50, 256, 2, {50, 100}}, 32, 307);
    check_gradient((sc_mlp_shape){2050, 4, 2, {3, 2060}}, 65, 601); /* large enough for OpenBLAS */
}

static void check_steps(sc_mlp_shape shape, size_t rows) {
    sc_mlp *network = random_network(shape);
    sc_mlp_examples examples = masked_examples(rows, shape.inputs, shape.classes, 3);
    size_t size = network->size;
    add_optimiser(network);
    SC_SCOPED double *gradients = SC_NEW(double, size), *steps = SC_NEW(double, size);
    SC_SCOPED float *gradient = SC_NEW(float, size);
    sc_mlp_pass *pass = sc_mlp_pass_new(network, rows);
    for (int repeat = 0; repeat < 3; repeat++) {
        SC_SCOPED double *before = widened(network);
        sc_mlp_pass_load(pass, examples.rows, NULL, rows);
        find_gradient(network, pass, examples.labels, gradient);
        sc_mlp_pass_learn(pass, examples.labels, network->values, (sc_mlp_optimiser){size, 0.5f});
        for (size_t i = 0; i < network->trained; i++) {
            gradients[i] = 0.9 * gradients[i] + 0.1 * gradient[i] * gradient[i];
            double step = gradient[i] * sqrt((steps[i] + 1e-6) / (gradients[i] + 1e-6));
            steps[i] = 0.9 * steps[i] + 0.1 * step * step;
            assert_near(before[i] - network->values[i], 0.5 * step,
                        2e-7 + 1e-3 * fabs(step)); /* a 12-bit root */
        }
    }
    sc_mlp_pass_free(pass);
    free_examples(examples);
    sc_mlp_free(network);
}

static void a_step_is_adadelta_on_the_gradient(void **state) {
    (void)state;
    FOR_EACH_ISA() {
        check_steps((sc_mlp_shape){50, 256, 2, {50, 100}}, 29);
        check_steps((sc_mlp_shape){2050, 4, 1, {5}}, 65);
    }
}

static void scores_are_the_posterior_over_the_prior_in_any_batch(void **state) {
    (void)state;
    enum { ROWS = 67, CLASSES = 9 };
    sc_mlp *network = random_network((sc_mlp_shape){19, CLASSES, 2, {50, 23}});
    sc_mlp_examples examples = masked_examples(ROWS, 19, CLASSES, 4);
    SC_SCOPED double *values = widened(network);
    FOR_EACH_ISA() {
        float together[ROWS][CLASSES], alone[CLASSES];
        sc_mlp_score(network, examples.rows, *together);
        for (size_t row = 0; row < ROWS; row++) {
            sc_mlp_examples one = {
                sc_samples_part(examples.rows, (sc_range){row, row + 1}, (sc_range){0, 19}),
                examples.labels + row};
            sc_mlp_score(network, one.rows, alone);
            assert_memory_equal(alone, together[row], sizeof alone);
            assert_near(
                alone[*one.labels],
                -textbook_loss(network, values, one, false) - values[network->log_prior + *one.labels], 1e-4);
        }
    }
    free_examples(examples);
    sc_mlp_free(network);
}

static const sc_mlp_settings small = {{6, 4, 2, {30, 20}}, 32, 1, 1, 0.05, SC_MLP_LOWEST_LOSS, 7};

static sc_mlp_trainer *started(sc_mlp_examples training) {
    sc_error err;
    sc_mlp_trainer *trainer = sc_mlp_trainer_new(&small);
    sc_mlp_survey(trainer, training);
    assert_ok(sc_mlp_start(trainer, &err), err);
    return trainer;
}

static sc_mlp_history train(sc_mlp_trainer *trainer, sc_mlp_examples training, sc_mlp_examples held,
                            size_t epochs) {
    sc_error err;
    for (size_t epoch = 0; epoch < epochs; epoch++) {
        sc_mlp_learn(trainer, training);
        sc_mlp_validate(trainer, held);
        assert_ok(sc_mlp_end_epoch(trainer, &err), err);
    }
    return sc_mlp_trainer_history(trainer);
}

static void it_learns_a_masked_label_beside_an_offset_and_a_constant(void **state) {
    (void)state;
    sc_mlp_examples sets[] = {masked_examples(3000, 6, 4, 5), masked_examples(500, 6, 4, 6)};
    for (size_t set = 0; set < 2; set++)
        for (size_t i = 0; i < sets[set].rows.rows * 6; i++)
            ((double *)sets[set].rows.data)[i] = 1e9 + (i % 6 == 5 ? 0 : ((double *)sets[set].rows.data)[i]);
    FOR_EACH_ISA() {
        sc_mlp_trainer *trainer = started(sets[0]);
        sc_mlp_history history = train(trainer, sets[0], sets[1], 12);
        assert_near(history.epochs[history.best].information, 2, 0.15); /* all of two bits */
        assert_true(history.epochs[history.best].validation_accuracy > 0.97);
        sc_mlp_trainer_free(trainer);
    }
    free_examples(sets[0]);
    free_examples(sets[1]);
}

static void overfitting_cuts_the_rate_and_the_best_epoch_is_kept(void **state) {
    (void)state;
    sc_mlp_examples training = masked_examples(200, 6, 4, 5), held = masked_examples(200, 6, 4, 6);
    for (size_t row = 0; row < 200; row++)
        ((uint8_t *)held.labels)[row] ^= 1;
    sc_mlp_trainer *trainer = started(training);
    sc_mlp_history history = train(trainer, training, held, 8);
    assert_true(history.best < 4);
    assert_near(history.epochs[history.best + 2].learning_rate, 1, 0);
    assert_near(history.epochs[history.best + 3].learning_rate, 0.05, 0);
    float scores[200][4];
    double information = 0;
    sc_mlp_score(sc_mlp_trainer_best(trainer), held.rows, *scores);
    for (size_t row = 0; row < 200; row++)
        information += scores[row][held.labels[row]] / 200 / M_LN2;
    assert_near(information, history.epochs[history.best].information, 1e-5);
    sc_mlp_trainer_free(trainer);
    free_examples(training);
    free_examples(held);
}

static void a_resumed_training_gives_the_same_bits(void **state) {
    (void)state;
    sc_error err;
    sc_mlp_examples training = masked_examples(500, 6, 4, 5), held = masked_examples(77, 6, 4, 6);
    sc_mlp_trainer *whole = started(training), *resumed = sc_mlp_trainer_new(&small);
    train(whole, training, held, 3);
    sc_bytes saved = sc_mlp_trainer_save(whole);
    assert_refused(sc_mlp_trainer_restore(resumed, (sc_bytes){saved.data, saved.size - 1}, &err), err,
                   "--fresh");
    assert_ok(sc_mlp_trainer_restore(resumed, saved, &err), err);
    train(whole, training, held, 3);
    train(resumed, training, held, 3);
    sc_bytes want = sc_mlp_trainer_save(whole), got = sc_mlp_trainer_save(resumed);
    assert_int_equal(got.size, want.size);
    assert_memory_equal(got.data, want.data, want.size);
    free(saved.data);
    free(want.data);
    free(got.data);
    sc_mlp_trainer_free(whole);
    sc_mlp_trainer_free(resumed);
    free_examples(training);
    free_examples(held);
}

static void a_packed_network_comes_back_and_a_damaged_one_is_refused(void **state) {
    (void)state;
    sc_error err;
    sc_mlp *network = random_network(small.shape);
    network->rows = 77;
    sc_bytes bytes = sc_mlp_pack(network);
    sc_mlp *copy = sc_mlp_unpack(bytes.data, bytes.size, &err);
    assert_ok(copy, err);
    assert_memory_equal(copy->values, network->values, network->size * sizeof(float));
    assert_memory_equal(copy->centre, network->centre, 6 * sizeof(double));
    assert_int_equal(copy->rows, 77);
    assert_refused(sc_mlp_unpack(bytes.data, bytes.size - 4, &err), err, "damaged");
    memset(bytes.data + bytes.size - 4, 0xff, 4);
    assert_refused(sc_mlp_unpack(bytes.data, bytes.size, &err), err, "not a number");
    free(bytes.data);
    sc_mlp_free(copy);
    sc_mlp_free(network);
}

static void a_window_is_quiet_only_beside_one_that_leaks(void **state) {
    (void)state;
    sc_mlp_examples training = masked_examples(2000, 6, 4, 5), held = masked_examples(1000, 6, 4, 6);
    uint32_t windows[1000];
    sc_random random = {.seed = 9};
    for (size_t row = 0; row < 1000; row++)
        if ((windows[row] = row % 2))
            ((uint8_t *)held.labels)[row] = sc_random_below(&random, 4);
    sc_mlp_trainer *trainer = started(training);
    train(trainer, training, training, 5);
    sc_mlp_evidence evidence[2] = {0};
    sc_mlp_weigh(sc_mlp_trainer_best(trainer), held, windows, evidence);
    bool quiet[2];
    sc_mlp_find_quiet(evidence, 2, quiet);
    assert_true(!quiet[0] && quiet[1]);
    sc_mlp_find_quiet(evidence + 1, 1, quiet);
    assert_false(quiet[0]);
    sc_mlp_trainer_free(trainer);
    free_examples(training);
    free_examples(held);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(gradients_pass_a_numerical_check),
        cmocka_unit_test(a_step_is_adadelta_on_the_gradient),
        cmocka_unit_test(scores_are_the_posterior_over_the_prior_in_any_batch),
        cmocka_unit_test(it_learns_a_masked_label_beside_an_offset_and_a_constant),
        cmocka_unit_test(overfitting_cuts_the_rate_and_the_best_epoch_is_kept),
        cmocka_unit_test(a_resumed_training_gives_the_same_bits),
        cmocka_unit_test(a_packed_network_comes_back_and_a_damaged_one_is_refused),
        cmocka_unit_test(a_window_is_quiet_only_beside_one_that_leaks),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
